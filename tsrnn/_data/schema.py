"""What the columns of a panel mean."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

TARGET = "target"  # the key column, and the static covariate, that tells several targets apart


@dataclass(frozen=True)
class Covariate:
    """An input column. A categorical one is stored as positions in `categories`; a numeric one has None."""

    name: Hashable
    categories: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on, in the order of the panel's arrays.

    With several targets, the last static covariate is the target's name.
    """

    id_columns: tuple[Hashable, ...] = ()
    targets: tuple[Hashable, ...] = ("y",)
    known: tuple[Covariate, ...] = ()
    past: tuple[Covariate, ...] = ()
    static: tuple[Covariate, ...] = ()

    @classmethod
    def of(cls, ids: tuple[Hashable, ...], targets: tuple[Hashable, ...], *groups: tuple[Covariate, ...]) -> "Schema":
        """From the known, past and static covariates that are columns of the user's."""
        known, past, static = groups
        return cls(ids, targets, known, past, (*static, Covariate(TARGET, targets)) if len(targets) > 1 else static)
