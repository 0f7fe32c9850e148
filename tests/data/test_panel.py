import numpy as np
import pandas as pd
import pytest
from shops import shops

from tsrnn._data.panel import last_values, longest_delay, still_running
from tsrnn._data.reading import read_history
from tsrnn._data.roles import Roles


def panel_of(absent, blank=(0, 0, 0)):
    """Three shops, whose last rows are absent or blank."""
    frame = shops(40, "abc")
    age = frame.groupby("store").cumcount(ascending=False)
    frame["sales"] = frame.sales.mask(age < np.repeat(blank, 40))
    return read_history(frame[age >= np.repeat(absent, 40)], None, Roles(id_col="store", target_col="sales")).panel


def test_the_last_value_lies_before_absent_and_blank_rows():
    panel = panel_of((0, 2, 0), (0, 0, 5))
    assert list(panel.calendar.times(last_values(panel))) == list(
        pd.to_datetime(["2024-02-09", "2024-02-07", "2024-02-04"])
    )


@pytest.mark.parametrize(
    "absent, blank, max_lag, expected",
    [
        ((0, 7, 8), (0, 0, 0), np.inf, [True, True, False]),
        ((0, 0, 0), (0, 7, 8), 0, [True, True, False]),
        ((0, 1, 2), (0, 0, 0), 1, [True, True, False]),
        ((0, 0, 0), (9, 9, 9), 0, [True, True, True]),
    ],
)
def test_a_series_has_ended_after_a_horizon_without_values_or_too_far_to_catch_up(absent, blank, max_lag, expected):
    assert still_running(panel_of(absent, blank), np.arange(3), 7, max_lag).tolist() == expected


@pytest.mark.parametrize(
    "absent, horizon, delay", [((0, 0, 2), 1, 1), ((0, 0, 2), 28, 7), ((0, 3, 3), 7, 3), ((0, 4, 4), 7, 1)]
)
def test_one_series_may_be_late_by_a_quarter_of_a_horizon_and_most_by_half(absent, horizon, delay):
    assert longest_delay(panel_of(absent), np.arange(3), horizon) == delay
