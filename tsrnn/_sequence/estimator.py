"""The bookkeeping of a fitted estimator: its attributes and its file."""

import os
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from tsrnn._data.history import History
from tsrnn._engine.hyperparameters import Hyperparameters
from tsrnn._fitted import require_fitted, restore_saved, save_fitted, swap_fitted
from tsrnn._io.archive import Arrays, prefixed, under


class SequenceEstimator(BaseEstimator):
    """Holds a model of the class `_model_class`, and the history that later rows may follow on from."""

    _kind: ClassVar[str]
    _model_class: ClassVar[Any]
    model_: Any
    _history: History
    n_jobs: int | None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file for `tsrnn.load`, whole or not at all. The file holds rows of your data."""
        meta, arrays = self._fitted().to_state()
        parameters = self.get_params(deep=False)
        save_fitted(path, self._kind, parameters, self._history, {"model": meta}, prefixed("model", arrays))

    @classmethod
    def _from_archive(cls, meta: dict[str, Any], arrays: Arrays) -> Self:
        estimator, history = restore_saved(cls, meta, arrays)
        model = cls._model_class.from_state(meta["model"], under("model", arrays), history.panel)
        return estimator._keep(model, history)

    def _hyperparameters(self) -> Hyperparameters:
        return Hyperparameters.of(self.get_params(deep=False))

    def _threads(self) -> int:
        return Hyperparameters(n_jobs=self.n_jobs).threads

    def _fitted(self) -> Any:
        require_fitted(self)
        return self.model_

    def _keep(self, model: Any, history: History) -> Self:
        swap_fitted(self, model, history, model.attributes(history.panel) | {"freq_": history.panel.calendar.freq})
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
