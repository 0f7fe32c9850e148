"""The errors that tsrnn raises."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

ROWS = "{rows}"  # where the problem of a DataError names its rows

Means = Literal["aggregate", "date_format", "date_parts", "future", "future_frame", "pipeline", "read_table", "targets"]


class Remedy(NamedTuple):
    """Advice, in whole sentences, that only a caller with certain `means` can follow."""

    text: str
    means: Means


class DataError(ValueError):
    """The data cannot be used as given. The message names the place and the remedy.

    Attributes
    ----------
    problem : str
        What is wrong, and where. `{rows}` in it stands for `rows`.
    remedies : tuple
        What to do about it.
    rows : tuple
        The rows at fault, counted from 0 in the table that was passed.
    """

    def __init__(self, problem: str, *remedies: str | Remedy, rows: Sequence[Any] = ()) -> None:
        self.problem = problem
        self.remedies = remedies
        self.rows = tuple(rows)
        if self.rows:
            problem = problem.replace(ROWS, f"row{'s' * (len(rows) > 1)} {' and '.join(map(str, rows))}")
        advice = (remedy if isinstance(remedy, str) else remedy.text for remedy in remedies)
        super().__init__(" ".join(filter(None, (problem, *advice))))

    def within(self, place: str) -> DataError:
        """The same error, said to have arisen in `place`, such as a file."""
        return DataError(f"{place}: {self.problem}", *self.remedies, rows=self.rows)

    def renumbered(self, labels: Any) -> DataError:
        """The same error, with row i called `labels[i]`."""
        return DataError(self.problem, *self.remedies, rows=[labels[min(row, len(labels) - 1)] for row in self.rows])

    def advising(self, instead: Mapping[Means, str]) -> DataError:
        """The same error for a caller that lacks some means, with the advice that it gives `instead`, if any."""
        remedies = (each if isinstance(each, str) else instead.get(each.means, each) for each in self.remedies)
        return DataError(self.problem, *remedies, rows=self.rows)


class DivergenceError(ValueError):
    """Training produced weights that are not finite. The message names the settings to change."""


def first_of(shown: Sequence[str], total: int, separator: str = ", ") -> str:
    """The first few of `total` things for a message, and how many more there are."""
    more = f"{separator.lstrip(',')}and {total - len(shown):,} more" if total > len(shown) else ""
    return separator.join(shown) + more
