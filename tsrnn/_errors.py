"""The errors that tsrnn raises."""


class DataError(ValueError):
    """The data cannot be used as given. The message names the place and the remedy."""


class DivergenceError(ValueError):
    """Training produced weights that are not finite. The message names the settings to change."""
