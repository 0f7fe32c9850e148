"""Calendars: the map between times and consecutive whole numbers."""

from tsrnn._data.calendar.frequency import bin_calendar
from tsrnn._data.calendar.inference import infer_calendar
from tsrnn._data.calendar.mapping import Calendar

__all__ = ["Calendar", "bin_calendar", "infer_calendar"]
