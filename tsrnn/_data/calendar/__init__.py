"""Calendars: the map between times and consecutive whole numbers."""

from tsrnn._data.calendar.binning import bin_calendar, bin_times
from tsrnn._data.calendar.inference import infer_calendar
from tsrnn._data.calendar.mapping import Calendar, row_calendar

__all__ = ["Calendar", "bin_calendar", "bin_times", "infer_calendar", "row_calendar"]
