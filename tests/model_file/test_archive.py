import datetime
import hashlib
import io
import json
import subprocess
import sys
import uuid
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from shops import by_store, one_shop, quick, shops, split

import tsrnn
from tsrnn import DataError
from tsrnn._io import archive as _archive

FIXTURE = Path(__file__).parent / "format_1/every_covariate.tsrnn"
SHOPS = shops(40)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tsrnn"


def reloaded(model, path):
    model.save(path)
    return tsrnn.load(path)


def members():
    with zipfile.ZipFile(FIXTURE) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, contents, compression=zipfile.ZIP_STORED, seal=True):
    """As another program might write the file, checksum and all."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        archive.comment = bytes(64)
        for name, content in contents.items():
            archive.writestr(name, content)
    body = stream.getvalue()[:-64]
    path.write_bytes(body + (hashlib.sha256(body).hexdigest().encode() if seal else bytes(64)))
    return path


def npy(array, **options):
    stream = io.BytesIO()
    np.save(stream, array, **options)
    return stream.getvalue()


def test_a_new_process_gives_the_identical_forecast(path):
    model = by_store(country="DE").fit(shops(800))
    model.save(path)
    script = "import sys, tsrnn; tsrnn.load(sys.argv[1]).forecast(20).to_pickle(sys.argv[2])"
    subprocess.run([sys.executable, "-c", script, path, path.with_suffix(".out")], check=True)
    assert_frame_equal(pd.read_pickle(path.with_suffix(".out")), model.forecast(20), check_exact=True)


@pytest.mark.parametrize(
    "frame",
    [
        SHOPS.astype({"store": pd.CategoricalDtype(["z", "b", "a"], ordered=True)}),
        SHOPS.astype({"store": object, "date": "datetime64[s]"}),
        SHOPS.convert_dtypes(),
        SHOPS.convert_dtypes(dtype_backend="pyarrow"),
        SHOPS.assign(date=SHOPS.date.dt.tz_localize("America/New_York")),
        SHOPS.assign(date=SHOPS.date.dt.to_period("D")),
        SHOPS.assign(date=SHOPS.date.dt.date),
        SHOPS.assign(date=SHOPS.index % 40 * 5),
        shops(40, np.array([7, 2**63 + 1], dtype=np.uint64)),
        shops(40, [uuid.UUID(int=1), uuid.UUID(int=2)]),
        shops(40, [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        shops(40, ["北京", 3]),
    ],
)
def test_ids_and_times_keep_their_dtypes(frame, path):
    model = by_store(time_col="date", static_covariates="store", max_steps=0).fit(frame)
    assert_frame_equal(reloaded(model, path).forecast(), model.forecast(), check_exact=True)


def test_a_polars_model_stays_one(path):
    model = by_store(target_col=["sales", "price"]).fit(pl.from_pandas(SHOPS).cast({"date": pl.Date}))
    assert reloaded(model, path).forecast().equals(model.forecast())


def test_parameters_notes_and_training_history_survive(path):
    model = by_store(id_col=["store"], freq=pd.offsets.Day(), lookback=np.int64(14)).fit(SHOPS.drop(5))
    loaded = reloaded(model, path)
    assert loaded.get_params() == model.get_params()
    assert loaded.data_notes_ == model.data_notes_
    assert_frame_equal(loaded.history_, model.history_)


def test_a_loaded_model_holds_recent_history_and_takes_updates(path):
    past, later = split(one_shop(4000), 5)
    model = quick(target_col="sales").fit(past)
    loaded = reloaded(model, path)
    assert len(loaded.panel_.values) < len(past)
    assert_array_equal(loaded.predict(past[-7:]), model.predict(past[-7:]))
    with pytest.raises(DataError, match="recent history"):
        loaded.predict(past[:1])
    assert_frame_equal(loaded.update(later).forecast(), model.update(later).forecast(), check_exact=True)


def test_the_orders_of_an_unfinished_period_survive(path):
    days = one_shop(140)
    model = reloaded(quick(target_col="sales", aggregate="sum", freq="W").fit(days[:-3]), path)
    assert_allclose(model.update(days[-3:]).panel_.values[-1], days.sales[-7:].sum())


def test_a_save_that_fails_half_way_leaves_the_earlier_file(path, monkeypatch):
    path.write_bytes(FIXTURE.read_bytes())

    def full_disk(member, *_, **__):
        member.write(b"half")
        raise OSError("No space left on device")

    model = tsrnn.load(path)
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == FIXTURE.read_bytes()
    assert list(path.parent.iterdir()) == [path]


def test_any_cut_or_changed_byte_is_noticed(path):
    whole, rng = FIXTURE.read_bytes(), np.random.default_rng(0)
    for at in [0, *rng.integers(len(whole), size=100), *range(len(whole) - 300, len(whole), 2)]:
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(DataError, match=r"model\.tsrnn"):
                tsrnn.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    with pytest.raises(DataError, match=r"format 3, from a newer.*Upgrade"):
        tsrnn.load(repack(path, {"manifest.json": json.dumps({"format": 3})}, seal=False))


def test_a_pickle_in_the_file_is_not_run(path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (path.with_name("ran"),)

    with pytest.raises(DataError, match="not a plain array"):
        tsrnn.load(repack(path, members() | {"history/values.npy": npy(np.array([Trap()]), allow_pickle=True)}))
    assert not path.with_name("ran").exists()


def test_a_file_that_unpacks_to_too_much_is_refused(path, monkeypatch):
    repack(path, members() | {"more.npy": npy(np.zeros(1 << 19))}, zipfile.ZIP_DEFLATED)
    with pytest.raises(DataError, match="more than its own size"):
        tsrnn.load(path)
    monkeypatch.setattr(_archive, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(DataError, match="unpacked size of 4 MiB, past the limit of 1 MiB"):
        tsrnn.load(path)


def test_an_array_of_another_shape_is_refused(path):
    contents = members()
    assert len(tsrnn.load(repack(path, contents)).forecast()) == 14
    for name in (name for name in contents if name.endswith(".npy")):
        array = np.load(io.BytesIO(contents[name]))
        if array.size:
            with pytest.raises(DataError, match="damaged"):
                tsrnn.load(repack(path, contents | {name: npy(array.ravel()[1:])}))


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def test_an_edited_manifest_gives_a_forecast_or_a_clear_error(path):
    contents, rng = members(), np.random.default_rng(0)
    manifest = json.loads(contents["manifest.json"])
    odd = [None, -1, 0, 3, 10**12, 0.5, "x", [], {}, True]
    refused = 0
    for node, key in list(places(manifest)):
        kept, node[key] = node[key], odd[rng.integers(len(odd))]
        repack(path, contents | {"manifest.json": json.dumps(manifest)})
        node[key] = kept
        try:
            model = tsrnn.load(path)
        except DataError:
            refused += 1
            continue
        with suppress(DataError):
            assert np.isfinite(model.forecast().forecast).all()
    assert refused > 20


@pytest.mark.parametrize("name", ["n_layers", "patch_size", "hidden_size", "n_models"])
def test_an_absurd_size_in_an_old_file_is_refused_at_once(name, path):
    contents = members()
    manifest = json.loads(contents["manifest.json"])
    manifest["meta"]["model"]["settings"] |= {name: 10**12, "scaling": "standard"}
    with pytest.raises(DataError, match="damaged"):
        tsrnn.load(repack(path, contents | {"manifest.json": json.dumps(manifest)}))
