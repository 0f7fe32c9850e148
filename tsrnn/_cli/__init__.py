"""The `tsrnn` command."""

from tsrnn._cli.commands import main

__all__ = ["main"]
