"""Public holidays, from the holidays package."""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection
from datetime import date, timedelta
from difflib import get_close_matches
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from dateutil.easter import EASTER_ORTHODOX, EASTER_WESTERN, easter
from numpy.typing import NDArray
lazy from holidays import country_holidays
lazy from holidays.registry import COUNTRIES

from tsrnn._errors import DataError

_YEARS = range(1777, 2101)  # that the holidays package covers
_TWO_EASTERS = 2024  # a year in which the Western and Orthodox feasts are weeks apart
_WIDELY_KEPT = 0.2  # of the subdivisions
_CHANGING_PARTS = re.compile(r" \((?:estimated|substituted from [^)]*)\)|, estimated")

Place = tuple[str, str | None]  # country, subdivision


def public_holidays(country: str, first_year: int, last_year: int) -> pd.DataFrame:
    """The holidays of those years as a frame (event, date), under English names that stay the same every year.

    A day off in lieu is an event of its own, such as "Christmas Day (observed)". Easter Sunday is listed wherever
    Easter or Christmas is kept, although the law seldom names a Sunday.
    """
    place = _place(country)
    return _frame([row for year in _known(first_year, last_year) for row in _holidays_of(place, year)])


def regional_holidays(country: str, first_year: int, last_year: int) -> pd.DataFrame:
    """Under a bare country: the further holidays that much of it keeps, such as England's bank holiday in August."""
    place = _place(country)
    rows = (
        row
        for region, name in _regional_names(place)
        for year in _known(first_year, last_year)
        for row in _holidays_of((place[0], region), year)
        if row[1] == name
    )
    return _frame(list(rows))


def weekend_of(country: str) -> tuple[int, ...]:
    """The weekdays that are off, with Monday as 0."""
    return tuple(sorted(_official(_place(country), _TWO_EASTERS).weekend))


def working_weekends(country: str, first_year: int, last_year: int) -> pd.DatetimeIndex:
    """The weekend days that are worked in exchange for a day off, as in China."""
    place = _place(country)
    years = _known(first_year - 1, last_year + 1)  # an exchange may cross the new year
    days = {day for year in years for day in _official(place, year).weekend_workdays}
    return pd.DatetimeIndex(_days(sorted(day for day in days if first_year <= day.year <= last_year)))


def namesakes(country: str, names: Collection[str], first_year: int, last_year: int) -> list[tuple[str, set[date]]]:
    """The dates of each holiday under one of these names: in any language of this country, or in any other country."""
    own, others = _place(country), [(aliases[1], None) for aliases in COUNTRIES.values()]
    sources = [(own, language) for language in _official(own, last_year).supported_languages]
    sources += [(place, _official(place, last_year).default_language) for place in others]
    found = defaultdict(set)
    for (place, language), year in product(sources, _known(first_year, last_year)):
        for day, name in _listed(_official(place, year, language)):
            if name in names:
                found[name, place, language].add(day)
    return [(name, days) for (name, *_), days in found.items()]


def unknown_years(country: str, first_year: int, last_year: int) -> list[int]:
    """Those for which the package knows no holidays, or says that it lacks some."""
    place = _place(country)
    answers = {year: _asked(place, year, "en_US") for year in _known(first_year, last_year)}
    known = {year for year, (official, is_partial) in answers.items() if len(official) and not is_partial}
    return [year for year in range(first_year, last_year + 1) if year not in known]


def _listed(official: Any) -> set[tuple[date, str]]:
    return {(day, _CHANGING_PARTS.sub("", name)) for day in official for name in official.get_list(day)}


def _frame(rows: list[tuple[date, str]]) -> pd.DataFrame:
    names = pd.Series([name for _, name in rows], dtype=str)
    return pd.DataFrame({"event": names, "date": _days([day for day, _ in rows])})


@lru_cache(maxsize=256)
def _regional_names(place: Place) -> tuple[tuple[str, str], ...]:
    """Each holiday that a good share of the subdivisions keep, and one that keeps it."""
    regions = () if place[1] else _official(place, _TWO_EASTERS).subdivisions
    keepers = defaultdict(list)
    for region in regions:
        for row in _holidays_of((place[0], region), _TWO_EASTERS):
            keepers[row].append(region)
    taken, found = {part for row in _holidays_of(place, _TWO_EASTERS) for part in row}, []
    for row, keeping in sorted(keepers.items(), key=lambda pair: -len(pair[1])):
        if len(keeping) >= _WIDELY_KEPT * len(regions) and not taken & set(row) and "(observed" not in row[1]:
            found.append((keeping[0], row[1]))
            taken |= set(row)
    return tuple(found)


def _days(days: list[date]) -> NDArray[np.datetime64]:
    return np.array(days, "datetime64[D]").astype("datetime64[s]")


def _known(first_year: int, last_year: int) -> range:
    return range(max(int(first_year), _YEARS.start), min(int(last_year) + 1, _YEARS.stop))


def _place(country: str) -> Place:
    if not isinstance(country, str):
        raise DataError(f"country must be one code such as 'US' or 'AU-VIC', not {country!r}.")
    return _look_up(country)


@lru_cache(maxsize=256)
def _look_up(country: str) -> Place:
    code, _, region = (part.strip() for part in country.upper().replace("_", "-").partition("-"))
    codes = {alias.upper(): aliases[1] for aliases in COUNTRIES.values() for alias in aliases}
    code = code.replace(" ", "")
    if code not in codes:
        close = [codes[name] for name in get_close_matches(code, codes, 1, 0.8)]
        raise DataError(
            f"country={country!r} has no known public holidays. Use an ISO code such as 'US', 'GB' or 'AU-VIC'"
            + "".join(f" (did you mean {name!r}?)" for name in close)
            + ", or list the days in events."
        )
    official = country_holidays(codes[code])
    regions = {name.upper(): name for name in (*official.subdivisions, *official.subdivisions_aliases)}
    if region and region not in regions:
        known = ", ".join(official.subdivisions) or "none"
        raise DataError(f"country={country!r}: {codes[code]} has no subdivision {region!r}. It has: {known}.")
    return codes[code], regions.get(region)


def _official(place: Place, year: int, language: str | None = "en_US") -> Any:
    return _asked(place, year, language)[0]


@lru_cache(maxsize=2048)
def _asked(place: Place, year: int, language: str | None) -> tuple[Any, bool]:
    """The holidays, and whether the package warned that it lacks some, as it does for lunar ones in far years."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        official = country_holidays(place[0], subdiv=place[1], years=year, expand=False, language=language)
    return official, any(each.category is UserWarning for each in caught)


@lru_cache(maxsize=2048)
def _holidays_of(place: Place, year: int) -> tuple[tuple[date, str], ...]:
    rows = _listed(_official(place, year))
    if rows and (rite := _easter_rite(place)):
        sunday = easter(year, rite)
        rows = {(day, name) for day, name in rows if not (day == sunday and "Easter" in name)}
        rows.add((sunday, "Easter Sunday"))
    return tuple(sorted(rows))


def _easter_rite(place: Place) -> Any:
    """Which Easter the place keeps, going by the holidays beside it or else by the date of its Christmas."""
    official = _official(place, _TWO_EASTERS)
    for rite in (EASTER_WESTERN, EASTER_ORTHODOX):
        days = (easter(_TWO_EASTERS, rite) + timedelta(offset) for offset in range(-3, 2))
        if any(re.search("Easter|(Good|Holy|Great|Maundy) (Thurs|Fri)day", official.get(day, "")) for day in days):
            return rite
    for rite, month, day in ((EASTER_ORTHODOX, 1, 7), (EASTER_WESTERN, 12, 25)):
        if "Christmas" in official.get(date(_TWO_EASTERS, month, day), ""):
            return rite
    return None
