"""Errors as one message, in the words of the command line."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

import click

from tsrnn._cli import options
from tsrnn._errors import DataError, Means

_FLAGS = {
    str(option.name): option.opts[0]
    for option in (*options.MODEL, *options.FOLDS, *options.READING, options.FUTURE, options.LEVEL)
}
_OPPOSITES = {option.opts[0]: option.secondary_opts for option in (*options.MODEL, *options.FOLDS)}
_TEXT = r"'[^']*'|\"[^\"]*\""
_MENTION = re.compile(  # quoted text is matched first, so that the user's own words stay as they are
    rf"(?<!\w)(?:{_TEXT})|(?<![\w/.-])(?P<name>{'|'.join(_FLAGS)})\b(?![/\\]|\.\w)"
    rf"(?P<equals>=(?P<value>{_TEXT}|\[[^]]*\]|[\w.,+-]*\w)?)?"
)
_INSTEAD: dict[Means, str] = {
    "date_format": "The option for that is --date-format.",
    "date_parts": "Leave out time_col to have them joined, or join them in the file.",
    "future": "Give --future a file with a row for each step; an empty cell is taken as unknown.",
    "future_frame": "",
    "pipeline": "",
    "read_table": "",
    "targets": "Repeat it to forecast several.",
}


@contextmanager
def one_message() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
        raise
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(f"{place}{error.strerror or error}.") from error
    except MemoryError as error:
        raise click.ClickException("Out of memory. Use fewer series, or a shorter horizon.") from error
    except DataError as error:
        raise click.ClickException(for_command(str(error.advising(_INSTEAD)))) from error
    except ValueError as error:
        raise click.ClickException(for_command(str(error))) from error
    except Exception as error:
        raise click.ClickException(
            f"Unexpected {type(error).__name__}: {error}. `tsrnn --traceback ...` shows where it arose."
        ) from error


def for_command(message: str) -> str:
    """`message` with each parameter named as its option."""
    return _MENTION.sub(_as_option, message)


def _as_option(found: re.Match[str]) -> str:
    name, value = found["name"], found["value"]
    if not name or not (found["equals"] or "_" in name):  # "horizon" and "country" are words as well
        return found[0]
    flag = _FLAGS[name]
    if value in (None, "True", "False"):
        return (_OPPOSITES.get(flag) or [f"no {flag}"])[0] if value == "False" else flag
    texts = [shlex.quote(text[1:-1]) for text in re.findall(_TEXT, value)]
    return " ".join(f"{flag} {text}" for text in texts or [value.replace("None", options.OFF)])
