"""Tables in from files as people save them, and results out safely."""

from tsrnn._files.reading import read_table
from tsrnn._files.writing import atomic_path, spreadsheet_safe

__all__ = ["atomic_path", "read_table", "spreadsheet_safe"]
