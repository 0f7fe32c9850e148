"""Errors as one message, in the words of the command line."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

import click

from tsrnn._cli import options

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
_FOR_PYTHON = {
    r" ?In a Pipeline, .*?verbose_feature_names_out=False\.": "",
    r", or \w+= in read_table": "",
    r"Join them into .* for a file": "Leave out time_col to have them joined, or join them in the file",
    r"; tsrnn\.read_table reads .*": ".",
    r"future_frame\(\) lists the rows to fill in and pass as future=": "Give --future a file with a row for each step",
    r" ?future_frame\(\) lists [^.]*\.": "",
    r", or give a list to forecast several": ", and repeat it to forecast several",
    r"aggregate='sum' or 'mean'": "aggregate=sum or mean",
    r" or (?:y|a date index)\.": ".",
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
    except ValueError as error:
        raise click.ClickException(for_command(str(error))) from error
    except Exception as error:
        raise click.ClickException(
            f"Unexpected {type(error).__name__}: {error}. `tsrnn --traceback ...` shows where it arose."
        ) from error


def for_command(message: str) -> str:
    """`message` with each parameter named as its option, and without the advice that only Python can follow."""
    for pattern, replacement in _FOR_PYTHON.items():
        message = re.sub(pattern, replacement, message)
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
