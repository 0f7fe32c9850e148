from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from shops import by_store, shops

from tsrnn._data.frames import for_user, future_frame
from tsrnn._data.reading import read_history, updated
from tsrnn._data.roles import Roles

STORES = Roles(id_col="store", target_col="sales")
LONG = [10**17 + 1, 10**17 + 2]


def with_ids(ids, dtype, days=9):
    frame = shops(days, range(len(ids)))
    return frame.assign(store=pd.Series(ids, dtype=dtype).take(frame.store).array)


@pytest.mark.parametrize("ids", [["Delta", "DELTA", "delta "], ["7", "07", "7.0"], LONG, [*map(Decimal, LONG)]])
def test_ids_that_differ_at_all_are_series_of_their_own(ids):
    assert sorted(read_history(with_ids(ids, object), None, STORES).keys.store) == sorted(ids)


@pytest.mark.parametrize("dtype", [pl.Decimal(38, 0), pl.Decimal(38, 2), pl.Int128, pl.UInt64])
def test_long_polars_ids_stay_exact(dtype):
    frame = pl.from_pandas(with_ids(LONG, "int64")).cast({"store": dtype})
    history = read_history(frame, None, STORES)
    assert for_user(future_frame(history, 1), history.layout)["store"].to_list() == LONG


@pytest.mark.parametrize("id_col", ["store", ["chain", "store"]])
@pytest.mark.parametrize(
    "stored, stored_type, given, given_type",
    [
        ([str(LONG[0]), "x"], object, [LONG[1]], "int64"),
        ([LONG[0]], "int64", [str(LONG[1]), "x"], object),
        ([LONG[0]], "int64", [LONG[1]], "uint64"),
        ([LONG[0]], "int64", [1e17], "float64"),
        ([LONG[0]], "int64", [Decimal(LONG[1])], object),
        ([7], "int64", ["7", "007"], object),
        (["07", "007"], object, [7], "int64"),
    ],
)
def test_an_update_merges_no_ids(stored, stored_type, given, given_type, id_col):
    history = read_history(with_ids(stored, stored_type).assign(chain=1), None, Roles(None, id_col, "sales"))
    after = updated(history, with_ids(given, given_type).assign(chain=1), None)
    assert len(after.keys) == len(stored) + len(given)
    assert set(stored) <= set(after.keys.store.tolist())


def test_matching_an_id_by_its_number_is_noted():
    history = updated(read_history(shops(9, ["007", "x"]), None, STORES), shops(10, [7])[-1:], None)
    assert history.notes[-1].endswith("Ids were matched by their number: 7 as '007'.")


def test_a_note_names_the_series_that_have_ended_until_they_go_on():
    frame = shops(60, ["a", "b", "closed"]).drop(columns="price")
    model = by_store(max_steps=0).fit(frame[:-40])
    assert model.data_notes_[0].startswith("1 series ended before the others: store='closed' on 2024-01-20.")
    assert str(model.forecast().date.min().date()) == "2024-01-21"
    assert not any("ended" in note for note in model.update(frame[-40:]).data_notes_)


UNUSED = [
    pl.Series([[1, 2], [], None]),
    pl.Series([[1, 2], [3, 4], None], dtype=pl.Array(pl.Int8, 2)),
    pl.Series([{"a": 1, "b": [2]}, {"a": 2, "b": None}, None]),
    pl.Series([b"\xff", b"", None]),
    pl.Series([None] * 3),
    pl.Series([1, 2**100, None], dtype=pl.Int128),
    pl.Series([1, 2, None], dtype=pl.UInt128),
    pl.Series([1, 2, None]).cast(pl.Time),
    pl.Series([1, 2, None]).cast(pl.Duration),
    pl.Series([1.5, 2, None], strict=False).cast(pl.Float16),
    pl.Series([None] * 3, dtype=pl.Decimal(9, 2)),
    pl.Series([None] * 3, dtype=pl.Categorical),
    pl.Series([object(), {1}, None], dtype=pl.Object),
]


@pytest.mark.parametrize("column", UNUSED, ids=lambda column: str(column.dtype))
def test_an_unused_polars_or_arrow_column_of_any_type_is_ignored(column):
    frame = pl.from_pandas(shops(3, "a")).with_columns(extra=column)
    exportable = column.dtype not in (pl.Object, pl.Int128, pl.UInt128)
    for table in (frame, frame.lazy(), *([frame.to_arrow()] if exportable else [])):
        assert read_history(table, None, STORES).panel.values.tolist() == frame["sales"].to_list()


def test_an_unused_column_of_lists_does_not_hide_the_real_fault():
    frame = pa.table({"date": np.array(["2024-01-01", "2024-01-02"] * 2, "M8[D]"), "y": [1.0] * 4, "tags": [[1]] * 4})
    with pytest.raises(ValueError, match="more than once"):
        read_history(frame, None, Roles())
