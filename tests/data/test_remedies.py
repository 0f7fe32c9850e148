"""Each message about an ambiguous frame gives a remedy that works when it is followed."""

import re
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest
from shops import one_shop, shops

from tsrnn import DataError
from tsrnn._data.dates import parse_dates
from tsrnn._data.reading import read_history
from tsrnn._data.roles import Roles

SHOP = one_shop(60)[["date", "sales"]]
DAYS = pd.date_range("2024-01-01", periods=400)
RNG = np.random.default_rng(0)


def series(times, value=1.5):
    return pd.Series(value, times)


def refusal(data, **roles):
    with pytest.raises(DataError) as caught:
        read_history(data, None, Roles(**roles))
    return str(caught.value)


@pytest.mark.parametrize(
    "data, roles, parameter, rows",
    [
        (SHOP.assign(shipped=SHOP.date + pd.Timedelta(days=2)), {}, "time_col", 60),
        (one_shop(60), {}, "target_col", 60),
        (shops(60), {"target_col": "sales"}, "id_col", 120),
        (pd.concat(shops(60).assign(item=item) for item in "xy"), {"target_col": "sales"}, "id_col", 240),
        (pd.concat([SHOP, SHOP]), {}, "aggregate", 60),
        (series(DAYS[RNG.random(400) < 0.5].union(DAYS[[0, -1]]), 2), {}, "gaps", 400),
    ],
)
def test_the_parameter_in_the_message_settles_it(data, roles, parameter, rows):
    value = literal_eval(re.search(rf"{parameter}=('[^']*'|\[[^]]*\])", refusal(data, **roles))[1])
    assert len(read_history(data, None, Roles(**roles, **{parameter: value})).panel.values) == rows


ORDERS = series(DAYS[0] + pd.to_timedelta(np.sort(RNG.integers(0, 30 * 86_400, 3000)), "s"))
RETAIL = series(DAYS[0] + pd.to_timedelta(np.cumsum([4, 4, 5] * 8), "W"))
IN_UTC = series(DAYS.tz_localize("Europe/Paris").tz_convert("UTC"))
ACROSS = pd.DataFrame(1.5, index=["a", "b"], columns=DAYS[:30].strftime("%Y-%m-%d"))
LABELLED = pd.DataFrame({"step": [3, 1, 2], "y": [1.5, 2.5, 3.5]})
SHORT = pd.DataFrame({"when": DAYS.strftime("%y%m%d").astype(int), "y": 1.5})


@pytest.mark.parametrize(
    "data, roles, words, mended, new_roles, rows",
    [
        (ORDERS, {}, "aggregate='sum' or 'mean' with a freq", ORDERS, {"aggregate": "sum", "freq": "D"}, 30),
        (
            series(DAYS[[0, 40, 95, 200]]),
            {},
            "many gaps, pass freq",
            series(DAYS[[0, 40, 95, 200]]),
            {"freq": "D"},
            201,
        ),
        (series(DAYS[:1]), {}, "pass freq", series(DAYS[:1]), {"freq": "D"}, 1),
        (series(DAYS[:364]), {"freq": "W"}, "Leave freq out", series(DAYS[:364]), {}, 364),
        (series(DAYS[:364]), {"freq": "W"}, "aggregate=", series(DAYS[:364]), {"freq": "W", "aggregate": "sum"}, 52),
        (RETAIL, {}, "number the periods", RETAIL.to_frame("y").assign(n=range(1, 25)), {"time_col": "n"}, 24),
        (IN_UTC, {}, "tz_convert", IN_UTC.tz_convert("Europe/Paris"), {}, 400),
        (ACROSS, {}, "transpose", ACROSS.T, {"target_col": ["a", "b"]}, 60),
        (LABELLED, {}, "time_col", LABELLED, {"time_col": "step"}, 3),
        (
            SHORT,
            {"time_col": "when"},
            "date_format='%y%m%d'",
            SHORT.assign(when=parse_dates(SHORT.when, "%y%m%d")),
            {},
            400,
        ),
    ],
)
def test_the_advice_in_the_message_settles_it(data, roles, words, mended, new_roles, rows):
    assert words in refusal(data, **roles)
    assert len(read_history(mended, None, Roles(**new_roles)).panel.values) == rows


@pytest.mark.parametrize("time", ["", " %H:%M"])
@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m-%d-%Y", "%d.%m.%y", "%d. %m. %Y.", "%y/%m/%d", "%a, %d/%m/%Y"])
def test_one_of_the_formats_in_the_message_gives_the_dates(spelling, time):
    months = pd.date_range("2012-01-01 09:30" if time else "2012-01-01", periods=12, freq="MS")
    column = pd.Series(months.strftime(spelling + time), name="month")
    with pytest.raises(DataError, match="ambiguous") as caught:
        parse_dates(column)
    readings = [parse_dates(column, one).tolist() for one in re.findall(r"'(%[^']*)'", str(caught.value))]
    assert readings.count(months.tolist()) == 1
