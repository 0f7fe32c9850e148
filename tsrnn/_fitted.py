"""What every estimator does with its fitted state, and with its model file."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from tsrnn._data.history import History
from tsrnn._data.state import dump, dump_history, restore, restore_history
from tsrnn._io.archive import Arrays, prefixed, under, write_archive


def require_fitted(estimator: BaseEstimator) -> None:
    if "model_" not in vars(estimator):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")


def refuse_scorer_without_y() -> None:
    """Refuse a fit inside a search that has no `y` for its scorer: each score would be NaN, and the first would win.

    scikit-learn tells an estimator nothing of the scorer, so it is looked up in the calling frames.
    """
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "_fit_and_score":
        frame = frame.f_back
    if frame and frame.f_locals.get("y") is None:
        scorer = frame.f_locals.get("scorer")
        if any(hasattr(each, "_score_func") for each in getattr(scorer, "_scorers", {"": scorer}).values()):
            raise ValueError(
                "A named scorer needs y. Pass the target as y, as in search.fit(X, y), or leave scoring out."
            )


def swap_fitted(estimator: BaseEstimator, model: Any, history: History, attributes: Mapping[str, Any]) -> None:
    """Swap in the whole fitted state at once, so that an interruption leaves either model whole."""
    features = history.layout.features
    state = {name: value for name, value in vars(estimator).items() if name != "feature_names_in_"}
    state |= {"model_": model, "_history": history, "n_features_in_": len(features), **attributes}
    if features and all(isinstance(name, str) for name in features):
        state["feature_names_in_"] = np.array(features, dtype=object)
    estimator.__dict__ = state


def save_fitted(
    path: str | os.PathLike[str],
    kind: str,
    parameters: Mapping[str, Any],
    history: History,
    meta: Mapping[str, Any],
    arrays: Arrays,
) -> None:
    """Write the parameters and the history beside the estimator's own parts. A RandomState is saved as None."""
    saved = {name: dump(None if isinstance(one, np.random.RandomState) else one) for name, one in parameters.items()}
    history_meta, history_arrays = dump_history(history)
    whole = {"parameters": saved, "history": history_meta, **meta}
    write_archive(path, kind, whole, {**arrays, **prefixed("history", history_arrays)})


def restore_saved[E](cls: type[E], meta: Mapping[str, Any], arrays: Arrays) -> tuple[E, History]:
    """The estimator, still without its model, and its history."""
    estimator = cls(**{name: restore(value) for name, value in meta["parameters"].items()})
    return estimator, restore_history(meta["history"], under("history", arrays))
