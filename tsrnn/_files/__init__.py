"""Tables in from files as people save them, and results out safely."""

from tsrnn._files.writing import atomic_path, spreadsheet_safe

__all__ = ["atomic_path", "spreadsheet_safe"]
