"""The sizes past which input is refused, each well above what a real job needs."""

from numbers import Integral

MAX_HORIZON = 100_000
MAX_LOOKBACK = 100_000
MAX_HIDDEN_SIZE = 2_048
MAX_LAYERS = 16
MAX_MODELS = 100
MAX_BATCH_SIZE = 65_536
MAX_STEPS = 10_000_000
MAX_PATH_VALUES = 500_000_000  # that `sample_paths` returns: 4 GB
MAX_WEIGHTS = 50_000_000  # in all of a model's networks
MAX_WORKSPACE_BYTES = 1 << 30  # that one thread needs for one tile of sequences
MAX_BATCH_BYTES = 8 << 30  # of the inputs of one batch


def check_count(name: str, value: object, lowest: int, highest: int) -> int:
    """Return `value` as an int, or raise a ValueError that names the parameter and its range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < lowest:
        raise ValueError(f"{name} must be a whole number of at least {lowest}, not {value!r}.")
    if int(value) > highest:
        raise ValueError(f"{name}={int(value):,} is past the limit of {highest:,}.")
    return int(value)


def check_horizon(horizon: object) -> int:
    return check_count("horizon", horizon, 1, MAX_HORIZON)


def check_weights(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise ValueError(
            f"The model would have {count:,} weights, past the limit of {MAX_WEIGHTS:,}. "
            "Lower hidden_size, n_layers, n_models or the horizon."
        )
