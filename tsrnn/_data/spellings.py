"""How people write a day and a time of day, and what they call the columns that hold them."""

import re
import unicodedata
from collections.abc import Hashable
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from itertools import product

lazy from babel.dates import get_month_names

ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d")
Readings = tuple[date | None, date | None, date | None]  # a day under each of ORDERS

LAST_SHORT_YEAR = 2044  # 44 is 2044, and 45 is 1945
_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl", "sv", "da", "nb", "pl", "ru", "uk", "tr", "id")
_PARTS = {
    "Y": r"(?P<year>[12]\d{3})",
    "y": r"'?(?P<year>[12]\d{3}|\d\d)",
    "m": r"(?P<month>\d\d?)",
    "b": r"(?P<name>[^\W\d_]{3,12})",
    "d": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "q": r"(?P<quarter>[1-4])",
    "w": r"(?P<week>\d\d?)",
    "_": r"[-/., ]{0,3}",
}
_SPELLINGS = [
    re.compile(spelling.format(**_PARTS))
    for spelling in (
        r"{Y}[-/.] ?{m}[-/.] ?{d}\.?",
        r"{Y} ?年 ?{m} ?月(?: ?{d} ?[日号])?",
        r"{Y} ?年",
        r"{Y}[-/m]{m}",
        r"{Y}\.(?P<month>\d\d)",  # 2024.1 may be October that has lost its zero
        r"{m}[-/.]{Y}",
        r"(?=1[6-9]|2[01]){Y}(?:(?P<month>\d\d)(?P<day>\d\d)?)?",
        r"{Y}(?:-?(?=\d{{3}})|{_}d)(?P<ordinal>\d{{1,3}})",
        r"{Y}{_}q{q}",
        r"{Y}年第?{q}季度",
        r"q{q}{_}{y}",
        r"{q}q{_}{y}",
        r"{Y}{_}(?:w|wk|kw|week){_}{w}(?:-(?P<weekday>[1-7]))?",
        r"(?:w|wk|kw|week){_}{w}[-/., ]+{Y}",
        r"{b}{_}{y}",
        r"{Y}{_}{b}(?:{_}{d})?",
        r"{d}{_}{b}{_}{y}",
        r"{b}{_}{d}[-/., ]+{y}",
    )
]
_THREE_NUMBERS = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?([12]\d{3}|\d\d)\.?")
_DAY_AND_TIME = re.compile(r"(.*?)(?:(?:t|,? |(?<=日))(\d\d?[:h]\d\d.*)|(?<=\d\d)(?:t|,? )(\d\d?\.\d\d.*))?")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+")
_TIME_OF_DAY = re.compile(
    r"(\d\d?)(?:[:h]|\.(?=\d\d\.\d))(\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?"  # alone, 18.25 is a number
    r" ?(?:([ap])\.?m\.?|uhr)? ?(z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?"
)

_PART_NAMES = {
    "year": "year yr jahr annee ano anno jaar 年 年份",
    "quarter": "quarter qtr quartal trimestre kwartaal 季度",
    "month": "month mo monat mois mes mese maand 月 月份",
    "week": "week wk kw woche kalenderwoche semaine semana settimana 周",
    "day": "day dy dayofmonth tag jour dia giorno dag 日",
    "day_of_year": "doy dayofyear yday yearday julianday",
    "hour": "hour hr hourofday stunde heure hora ora uur 小时",
    "time": "time timeofday zeit uhrzeit tijd 时间",
    "step": "step t period periode periodo",
}
_PART_OF = {name: part for part, names in _PART_NAMES.items() for name in names.split()}
_AFFIX = re.compile(r"^(?:calendar|iso)|(?:number|num|no|nr|name)$")
_TIME_NAME = re.compile(
    r".*(?:date|datum|fecha|timestamp|datetime|日期)|.*yyyymm.*|date\W?hour.*"
    r"|ds|time|day|(?:year)?week|kw|yearmonth|month|period|year|时间|月份"
)


def plain(text: str) -> str:
    """Lower case, single spaces, ordinary digits and no accents."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf"))
    return " ".join(text.lower().split())


@cache
def _months() -> dict[str, int]:
    """The number of each month's plain name, long or short."""
    months = {"mrz": 3}  # as a German Excel writes it
    for width, context, language in product(("wide", "abbreviated"), ("format", "stand-alone"), _LANGUAGES):
        names = get_month_names(width, context, language)  # type: ignore[arg-type]
        months |= {plain(name).rstrip("."): number for number, name in names.items()}
    return months


def name_key(name: Hashable) -> str:
    """A column's name without its letter case, accents, spaces, hyphens and underscores."""
    return re.sub(r"[-_ ]", "", plain(str(name)))


def suggests_time(name: Hashable) -> bool:
    """Whether a column called `name` may hold the whole time of a row."""
    return bool(_TIME_NAME.fullmatch(name_key(name)))


def date_part(name: Hashable) -> str | None:
    """The part of a date, such as "year", that a column called `name` would hold."""
    key = name_key(name).replace(".", "")
    return _PART_OF.get(key) or _PART_OF.get(_AFFIX.sub("", key))


def split_time(text: str) -> tuple[str, str]:
    """Plain `text` as its day, without any weekday, and its time of day."""
    found = _DAY_AND_TIME.fullmatch(_WEEKDAY.sub("", text))
    return (found[1], found[2] or (found[3] or "").replace(".", ":", 1)) if found else (text, "")


def in_english(text: str, pattern: str) -> str:
    """Plain `text` with the names of months as the strptime `pattern` writes them."""
    code = "%b" if "%b" in pattern else "%B"
    return re.sub(
        r"[^\W\d_]+",
        lambda word: f"{date(2000, _months()[word[0]], 1):{code}}" if word[0] in _months() else word[0],
        text,
    )


def read_day(text: str) -> Readings:
    """The day that plain `text` names under each order. A month, quarter or week stands for its first day."""
    if found := _THREE_NUMBERS.fullmatch(text):
        a, b, c = found.groups()
        year_first = _day(year=a, month=b, day=c) if len(a) == len(c) == 2 else None
        return _day(year=c, month=b, day=a), _day(year=c, month=a, day=b), year_first
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    day = _day(**found.groupdict()) if found else None
    return day, day, day


def _day(**parts: str | None) -> date | None:
    number = {part: int(text) for part, text in parts.items() if text and part != "name"}
    year = number["year"]
    if year < 100:
        year += 2000 if year + 2000 <= LAST_SHORT_YEAR else 1900
    with suppress(KeyError, ValueError):
        if "week" in number:
            return date.fromisocalendar(year, number["week"], number.get("weekday", 1))
        if "ordinal" in number:
            day = date(year, 1, 1) + timedelta(number["ordinal"] - 1)
            return day if day.year == year else None
        month = (
            _months()[name] if (name := parts.get("name")) else number.get("month", 3 * number.get("quarter", 1) - 2)
        )
        return date(year, month, number.get("day", 1))
    return None


def read_time_of_day(text: str) -> tuple[float, float]:
    """Seconds since midnight, NaN if unreadable, and seconds ahead of UTC, NaN if unstated."""
    found = _TIME_OF_DAY.fullmatch(text or "0:00")
    if not found:
        return float("nan"), float("nan")
    hours, minutes, seconds, half, utc, sign, offset_hours, offset_minutes = found.groups()
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    second = float((seconds or "0").replace(",", "."))
    clock = 3600 * hour + 60 * int(minutes) + second
    ahead = int(sign + "1") * (3600 * int(offset_hours) + 60 * int(offset_minutes or 0)) if sign else 0
    if clock > 86_400 or int(minutes) > 59 or second >= 60 or abs(ahead) >= 86_400:
        return float("nan"), float("nan")
    return clock, ahead if sign or utc else float("nan")
