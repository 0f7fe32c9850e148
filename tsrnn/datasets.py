"""Three real example data sets, and a generated shop."""

from pathlib import Path

import numpy as np
import pandas as pd

__all__ = ["load_aus_retail", "load_bike_rentals", "load_online_retail", "make_shop"]

_WEEK = np.array([0.92, 0.90, 0.93, 0.97, 1.05, 1.15, 1.08])  # Monday first
_YEARLY_GROWTH = 1.15
_SALES = {  # month, day, and sales relative to normal from 7 days before to 2 days after
    "Mid-year sale": (6, 18, (0.97, 0.95, 0.92, 0.88, 0.84, 0.80, 0.75, 2.4, 1.2, 0.9)),
    "Double 11": (11, 11, (0.92, 0.86, 0.80, 0.72, 0.64, 0.56, 0.50, 4.5, 1.4, 0.85)),
}


def load_bike_rentals() -> pd.DataFrame:
    """Daily rentals of a bike-sharing system in 2011 and 2012, with the observed weather.

    From Fanaee-T and Gama, Bike Sharing, UCI Machine Learning Repository, CC BY 4.0.

    Returns
    -------
    DataFrame
        Columns date, rentals, holiday, working_day, weather, temperature, humidity and wind.

    Examples
    --------
    >>> from tsrnn.datasets import load_bike_rentals
    >>> load_bike_rentals().shape
    (731, 8)
    """
    return _load("bike_rentals.csv")


def load_online_retail() -> pd.DataFrame:
    """Two years of daily sales of a British online shop. Closed days are 0.

    From Daqing Chen, Online Retail II, UCI Machine Learning Repository, CC BY 4.0.

    Returns
    -------
    DataFrame
        Columns date, revenue, orders and units.

    Examples
    --------
    >>> from tsrnn.datasets import load_online_retail
    >>> list(load_online_retail())
    ['date', 'revenue', 'orders', 'units']
    """
    return _load("online_retail.csv")


def load_aus_retail() -> pd.DataFrame:
    """Monthly retail turnover in A$ million from 2005, by Australian state and industry.

    From the Australian Bureau of Statistics, Retail Trade 8501.0, CC BY.

    Returns
    -------
    DataFrame
        Columns month, state, industry and turnover.

    Examples
    --------
    >>> from tsrnn.datasets import load_aus_retail
    >>> load_aus_retail()["state"].nunique()
    8
    """
    return _load("aus_retail.csv")


def make_shop(
    random_state: int | None = 0, *, start: str = "2021-01-01", end: str = "2024-11-30", noise: float = 0.05
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Generate the daily sales of an imaginary shop. This is generated data, not real.

    Sales follow a weekly pattern and grow by 15% a year. There are two sales a year, on 18 June and on 11 November
    (Double 11). Shoppers hold back in the week before each, and buy a multiple of the usual on the day.

    Parameters
    ----------
    random_state : int or None, default 0
        Seed of the noise.
    start, end : str
        The first and last day. By default the last 28 days hold a Double 11 with its dip.
    noise : float, default 0.05
        Standard deviation of the noise, relative to each day's sales.

    Returns
    -------
    sales : DataFrame
        Columns date and sales.
    events : DataFrame
        Columns event and date, to the end of the year after `end`: the `events` of a forecaster.

    Examples
    --------
    >>> from tsrnn.datasets import make_shop
    >>> sales, events = make_shop()
    >>> sales.set_index("date")["sales"].idxmax().strftime("%d %B")
    '11 November'
    """
    days = pd.date_range(start, end)
    if days.empty:
        raise ValueError(f"end={end!r} is before start={start!r}.")
    years = range(days[0].year, days[-1].year + 2)
    events = pd.DataFrame(
        [(name, pd.Timestamp(year, month, day)) for year in years for name, (month, day, _) in _SALES.items()],
        columns=["event", "date"],
    )
    expected = 1000 * _YEARLY_GROWTH ** (np.arange(len(days)) / 365.25) * _WEEK[days.day_of_week]
    for name, day in events.itertuples(index=False):
        effect = pd.Series(_SALES[name][2], index=pd.date_range(day - pd.Timedelta(days=7), periods=10))
        expected *= effect.reindex(days, fill_value=1.0).to_numpy()
    sales = expected * np.random.default_rng(random_state).lognormal(0.0, noise, len(days))
    return pd.DataFrame({"date": days, "sales": sales.round()}), events


def _load(name: str) -> pd.DataFrame:
    in_wheel = Path(__file__).with_name("_examples")
    folder = in_wheel if in_wheel.is_dir() else Path(__file__).parents[1] / "data"
    return pd.read_csv(folder / name, parse_dates=[0])
