import os

import pandas as pd
import pytest

from tsrnn._io import atomic_path, spreadsheet_safe


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_missing_folders_are_made(tmp_path):
    with atomic_path(tmp_path / "a" / "b" / "out.csv") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "a" / "b" / "out.csv").read_text() == "new"


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_links_and_private_permissions_survive(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink() and real.read_text() == "new"
    assert real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_become_text_and_all_else_stays(dtype):
    names = ["=1+1", "@cmd", " +A1", "-2+3", "-5", "a=b"]
    frame = pd.DataFrame({"=name": pd.Series(names, dtype=dtype), "value": -1.5})
    safe = spreadsheet_safe(frame)
    assert safe.to_dict("list") == {"'=name": ["'=1+1", "'@cmd", "' +A1", "'-2+3", "-5", "a=b"], "value": [-1.5] * 6}
    assert frame["=name"].tolist() == names
