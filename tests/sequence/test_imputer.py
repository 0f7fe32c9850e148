import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from shops import one_shop, shops
from shops import quick as forecaster
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import tsrnn
from tsrnn import DataError, RNNImputer
from tsrnn._io.archive import read_archive, write_archive

FLAT = dict.fromkeys(("check_fit1d", "check_fit2d_predict1d"), "a flat array is one series")
VALUES = np.where(np.arange(60) % 11 == 5, np.nan, np.sin(np.arange(60.0)) + 3)


def quick(**parameters):
    return RNNImputer(**{"max_steps": 10, "hidden_size": 8, "n_models": 1} | parameters)


def mixed_frame():
    frame = shops().assign(
        units=lambda f: f.sales.round().astype("Int64"),
        light=lambda f: f.price.astype("float32"),
        tier=lambda f: pd.Categorical(np.where(f.price > 2, "high", "low"), ["low", "high", "unused"], ordered=True),
        sky=lambda f: np.where(f.sales % 2 > 1, "sun", "rain"),
        promoted=lambda f: (f.price < 1.5).astype("boolean"),
    )
    for at, name in enumerate(frame.columns[2:]):
        frame.loc[at::13, name] = None
    return frame.assign(big=2**60 + np.arange(len(frame))).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def fitted():
    return quick(id_col="store").fit(mixed_frame())


@estimator_checks.parametrize_with_checks([quick()], expected_failed_checks=lambda _: FLAT)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_scikit_learns_checks_of_output(name):
    getattr(estimator_checks, name)("RNNImputer", quick())


def test_every_parameter_is_documented():
    assert [name for name in RNNImputer().get_params() if name not in RNNImputer.__doc__] == []


def test_only_blank_cells_change_and_every_dtype_is_kept(fitted):
    frame = mixed_frame()
    filled = fitted.transform(frame)
    assert filled.notna().all(axis=None)
    assert_frame_equal(filled.mask(frame.isna()), frame, check_exact=True)
    assert_frame_equal(frame, mixed_frame())


def test_the_order_of_dated_rows_does_not_matter(fitted):
    assert_frame_equal(fitted.transform(mixed_frame()).sort_index(), fitted.transform(mixed_frame().sort_index()))


def test_an_unseen_label_is_left_as_it_is(fitted):
    frame = mixed_frame().replace("sun", "snow")
    assert (fitted.transform(frame).sky == "snow").sum() == (frame.sky == "snow").sum() > 0


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        lambda values: values[:, None],
        pd.Series,
        lambda values: pd.Series(values, index=[7] * 60, name="sales"),
        pd.DataFrame,
        lambda values: pd.DataFrame({("shop", "sales"): values}),
        lambda values: pd.Series(values, dtype="Sparse[float]"),
        lambda values: pl.Series("sales", values, nan_to_null=True),
        lambda values: pl.DataFrame({"sales": values}),
    ],
)
def test_every_form_comes_back_as_it_came(form):
    given = form(VALUES)
    filled = quick().fit_transform(given)
    assert type(filled) is type(given) and filled.shape == given.shape
    assert_allclose(np.asarray(filled).ravel(), quick().fit_transform(VALUES.tolist()), equal_nan=False)


def test_masked_cells_are_holes():
    masked = np.ma.masked_equal(np.nan_to_num(VALUES, nan=-99), -99)
    assert_allclose(quick().fit_transform(masked), quick().fit_transform(VALUES), rtol=0, equal_nan=False)


@pytest.mark.parametrize("name", [None, "sales"])
def test_set_output_frames_a_series(name):
    filled = quick().set_output(transform="pandas").fit_transform(pd.Series(VALUES, name=name))
    assert_allclose(filled.to_numpy()[:, 0], quick().fit_transform(VALUES), equal_nan=False)


def test_a_polars_frame_keeps_its_schema():
    frame = pl.DataFrame(
        {
            "date": pd.date_range("2024-01-01", periods=60).date.tolist(),
            "n": [1, 2, None] * 20,
            "sky": ["a", None, "b"] * 20,
        }
    ).with_columns(kind=pl.col("sky").cast(pl.Enum(["a", "b"])), on=pl.col("n") > 1)
    filled = quick().fit_transform(frame)
    assert filled.schema == frame.schema and filled.null_count().sum_horizontal().item() == 0
    assert filled[::3].equals(frame[::3])


def test_only_the_columns_named_are_filled():
    blank = quick(id_col="store", columns=["price", "sky"]).fit_transform(mixed_frame()).isna().any()
    assert not blank[["price", "sky"]].any() and blank[["sales", "tier"]].all()


def test_comments_and_other_dates_are_passed_through():
    frame = one_shop().assign(note=lambda f: "order " + f.index.astype(str), paid=lambda f: f.date)
    frame.loc[::9, ["sales", "note", "paid"]] = None
    filled = quick(time_col="date").fit_transform(frame)
    assert filled.sales.notna().all()
    assert_frame_equal(filled[["note", "paid"]], frame[["note", "paid"]])


def test_a_series_without_a_value_gets_the_median_and_a_column_without_one_stays_blank():
    frame = shops(stores="abc").assign(empty=np.nan)
    frame.loc[frame.store == "c", "sales"] = np.nan
    filled = quick(id_col="store").fit_transform(frame)
    assert_allclose(filled.sales[frame.store == "c"], frame.sales.median())
    assert filled["empty"].isna().all()


@pytest.mark.parametrize("values", [[4.0], [np.nan, 4.0], [4.0, np.nan, np.nan], [4.0, np.nan, 4.0]])
def test_the_shortest_series_are_filled(values):
    assert RNNImputer().fit_transform(values).tolist() == [4.0] * len(values)


def test_it_feeds_a_forecaster_in_a_pipeline():
    frame = one_shop(140)
    X = frame[["date"]].assign(price=frame.price.mask(frame.index % 10 == 3))
    pipeline = make_pipeline(quick(), forecaster()).fit(X[:-7], frame.sales[:-7])
    assert np.abs(pipeline.predict(X[-7:]) - frame.sales[-7:]).mean() < 4
    assert_allclose(pipeline[-1].panel_.known[:, 0], quick().fit_transform(X[:-7]).price, equal_nan=False)


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        ([], {}, "no rows"),
        ([np.nan] * 5, {}, "no number or repeated label"),
        ([1.0, np.inf], {}, "infinite"),
        (shops(), {}, "id_col='store'"),
        (one_shop(), {"columns": "sale"}, "'sale'.*'sales', 'price'"),
        (VALUES, {"freq": "D"}, "freq needs dates"),
        (pd.DataFrame([[1.0, 2.0]], columns=["a", "a"]), {}, "called 'a'"),
    ],
)
def test_bad_data_is_refused(X, parameters, message):
    with pytest.raises(DataError, match=message):
        quick(**parameters).fit(X)


def test_a_missing_column_is_named(fitted):
    with pytest.raises(DataError, match="lacks the column 'price'"):
        fitted.transform(mixed_frame().drop(columns="price"))


def test_threads_do_not_change_the_result():
    assert_allclose(*(quick(n_jobs=n, n_models=2).fit_transform(VALUES) for n in (1, 2)), rtol=0, equal_nan=False)


def test_saved_and_pickled_imputers_fill_alike(fitted, tmp_path):
    fitted.save(tmp_path / "imputer.tsrnn")
    for copy in (tsrnn.load(tmp_path / "imputer.tsrnn"), pickle.loads(pickle.dumps(fitted))):
        assert_frame_equal(copy.transform(mixed_frame()), fitted.transform(mixed_frame()), check_exact=True)


@pytest.mark.parametrize("name", ["numbers/related", "numbers/weights", "4/levels"])
def test_a_file_whose_arrays_point_astray_is_refused(fitted, tmp_path, name):
    fitted.save(path := tmp_path / "imputer.tsrnn")
    kind, meta, arrays = read_archive(path)
    array = arrays[f"model/{name}"]
    write_archive(path, kind, meta, arrays | {f"model/{name}": array[:, 16:] if "weights" in name else array + 99})
    with pytest.raises(DataError, match="damaged"):
        tsrnn.load(path)
