"""Column names that stand for a part of a date, such as its year."""

import re
from collections.abc import Hashable

from tsrnn._data.spellings import plain
from tsrnn._errors import Remedy

_NAMES = {
    "year": "year yr jahr annee ano anno jaar 年 年份",
    "quarter": "quarter qtr quartal trimestre kwartaal 季度",
    "month": "month monat mois mes mese maand 月 月份",
    "week": "week wk kw woche kalenderwoche semaine semana settimana 周",
    "day": "day dayofmonth tag jour dia giorno dag 日",
    "hour": "hour hr hourofday stunde heure hora ora uur 小时",
    "time": "time timeofday zeit uhrzeit tijd 时间",
    "step": "step t period periode periodo",
}
_PARTS = {name: part for part, names in _NAMES.items() for name in names.split()}
_NUMBER = re.compile(r"^(?:calendar|iso)|(?:number|num|no|nr|name)$")

JOIN_PARTS = Remedy(
    "Join them into one time column, as with pandas.to_datetime; read_table does so for a file.", "date_parts"
)


def date_part(name: Hashable) -> str | None:
    """The part that a column called `name` would hold."""
    key = re.sub(r"[-_. ]", "", plain(str(name)))
    return _PARTS.get(key) or _PARTS.get(_NUMBER.sub("", key))
