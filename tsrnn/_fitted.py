"""What every estimator does with its fitted state, and with its parameters in a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from tsrnn._data.history import History
from tsrnn._data.state import dump, restore


def require_fitted(estimator: BaseEstimator) -> None:
    if "model_" not in vars(estimator):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")


def swap_fitted(estimator: BaseEstimator, model: Any, history: History, attributes: Mapping[str, Any]) -> None:
    """Swap in the whole fitted state at once, so that an interruption leaves either model whole."""
    features = history.layout.features
    state = {name: value for name, value in vars(estimator).items() if name != "feature_names_in_"}
    state |= {"model_": model, "_history": history, "n_features_in_": len(features), **attributes}
    if features and all(isinstance(name, str) for name in features):
        state["feature_names_in_"] = np.array(features, dtype=object)
    estimator.__dict__ = state


def dump_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON values. A RandomState is saved as None."""
    return {name: dump(None if isinstance(one, np.random.RandomState) else one) for name, one in parameters.items()}


def restore_parameters(saved: Mapping[str, Any]) -> dict[str, Any]:
    return {name: restore(value) for name, value in saved.items()}
