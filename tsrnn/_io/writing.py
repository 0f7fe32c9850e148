"""Writing files that are never half written, and whose text stays text."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[-+]\d+(?:\.\d+)?")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path, with the same name, whose file replaces `path` if the block succeeds.

    Missing folders are made. A link is written through, and a replaced file keeps its permissions.
    """
    given = Path(path).expanduser()
    if given.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder; name a file inside it", str(path))
    if given.exists() and not given.is_file():  # a pipe or device is written to, never replaced
        yield given
        return
    target = given.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tsrnn-", dir=target.parent) as folder:
        temporary = Path(folder, given.name)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy of `frame` with an apostrophe before each text or column name that a spreadsheet would run."""
    safe = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "OU":
            risky = {value: f"'{value}" for value in column.unique() if _is_formula(value)}
            if risky:
                cells = column.astype(object)
                safe.isetitem(position, cells.mask(cells.isin(risky), cells.map(risky)))
    return safe.rename(columns=lambda name: f"'{name}" if _is_formula(name) else name)


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and bool(_FORMULA.match(value)) and not _SIGNED_NUMBER.fullmatch(value)
