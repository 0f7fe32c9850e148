"""Tables in from files as people save them, and results out safely."""

from tsrnn._io.formats import read_table
from tsrnn._io.writing import atomic_path, spreadsheet_safe

__all__ = ["atomic_path", "read_table", "spreadsheet_safe"]
