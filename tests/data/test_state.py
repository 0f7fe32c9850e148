import json
from contextlib import suppress
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shops import by_store, shops

import tsrnn
from tsrnn._data.frames import future_frame
from tsrnn._data.reading import read_history
from tsrnn._data.roles import Roles
from tsrnn._data.state import dump_history, restore_history

TIMES = st.datetimes(pd.Timestamp("1700").to_pydatetime(), pd.Timestamp("2200").to_pydatetime())
SPANS = st.timedeltas(pd.Timedelta(days=-9999).to_pytimedelta(), pd.Timedelta(days=9999).to_pytimedelta())
SMALL, TEXT = st.integers(0, 100), st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=5)
DECIMALS = st.decimals(-(10**20), 10**20, places=2)
arrow = pd.ArrowDtype
KINDS = [
    (TEXT, [object, str, "string", "category", arrow(pa.string()), arrow(pa.dictionary(pa.int8(), pa.string()))]),
    (st.integers(0, 2**63 - 1), [object, "int64", "uint64", "Int64", "category", "uint64[pyarrow]"]),
    (SMALL, ["int8", "Sparse[int64]", "float16", arrow(pa.dictionary(pa.int8(), pa.int64()))]),
    (st.integers(-(2**100), 2**100) | TEXT, [object]),
    (
        st.floats(allow_nan=False, allow_infinity=False, width=32),
        [object, "float32", "float64", "Float64", "float[pyarrow]"],
    ),
    (st.booleans(), [bool, "boolean", "bool[pyarrow]"]),
    (DECIMALS, [object, "category", arrow(pa.decimal128(38, 2)), arrow(pa.decimal256(50, 4))]),
    (st.binary(min_size=2, max_size=2), [object, arrow(pa.binary()), arrow(pa.binary(2))]),
    (st.uuids(), [object, "category"]),
    (TIMES, [object, "M8[us]", "M8[ns]", "datetime64[us, UTC]", "category", arrow(pa.timestamp("us", "+02:00"))]),
    (TIMES.map(lambda time: time.date()), [object, arrow(pa.date32()), arrow(pa.date64()), "period[D]"]),
    (st.times(), [object, arrow(pa.time64("us"))]),
    (SPANS, [object, "m8[us]", arrow(pa.duration("us"))]),
    (SMALL.map(lambda n: pd.Interval(n, n + 1)), [object, "interval", "category"]),
    (st.tuples(SMALL, TEXT), [object]),
    (st.frozensets(SMALL, min_size=1, max_size=1), [object]),
    (st.fractions() | st.complex_numbers(allow_nan=False), [object]),
]


@pytest.mark.parametrize("values, dtype", [(values, dtype) for values, dtypes in KINDS for dtype in dtypes])
@settings(derandomize=True, deadline=None, max_examples=5, database=None)
@given(data=st.data())
def test_whatever_ids_labels_and_names_are_saved_come_back(values, dtype, data):
    labels = pd.Series(data.draw(st.lists(values, min_size=1, max_size=3, unique=True)), dtype=dtype)
    name = data.draw(TEXT | SMALL | st.floats(allow_nan=False) | st.tuples(TEXT, SMALL) | st.dates() | st.uuids())
    frame = shops(4, range(len(labels)))
    frame = frame.assign(store=labels.take(frame.store).set_axis(frame.index), kind=lambda frame: frame.store)
    frame = frame.set_axis(pd.Index(["store", "date", name, "price", "kind"], tupleize_cols=False), axis=1)
    static = "kind" if labels.dtype.kind == "O" and dtype != "period[D]" else None
    state = None
    with suppress(TypeError, tsrnn.DataError):
        history = read_history(frame, None, Roles("date", "store", [name], static_covariates=static))
        meta, arrays = dump_history(history)
        state = json.dumps(meta, allow_nan=False)
    if state is None:  # refusing is right only for what is no ordinary label
        assert values is KINDS[-1][0]
        return
    restored = restore_history(json.loads(state), arrays)
    assert restored.keys.store.tolist() == history.keys.store.tolist()
    assert restored.layout.schema == history.layout.schema
    assert future_frame(restored, 2).values.tolist() == future_frame(history, 2).values.tolist()


def test_a_model_with_arrow_decimal_ids_loads(tmp_path):
    ids = [Decimal(10**17 + 1), Decimal(10**17 + 2)]
    model = by_store().fit(shops(30, ids).astype({"store": arrow(pa.decimal128(38, 0))}))
    model.save(tmp_path / "m")
    pd.testing.assert_frame_equal(tsrnn.load(tmp_path / "m").forecast(), model.forecast())
