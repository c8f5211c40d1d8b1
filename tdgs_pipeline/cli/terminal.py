"""Messages for people, on standard error."""

import re
import sys
from typing import TextIO

_ARGUMENT = re.compile(r"`([a-z_]+)=([^`]*)`")
_FLAGS = {"window_s": "window", "start": "from", "reading": "machine"}


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive the terminal."""
    text = str(text)
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def with_flags(message: object) -> str:
    """Python's arguments as flags: `time_unit="ms"` in backticks becomes --time-unit ms, and `force=True` --force."""

    def flag(argument: re.Match[str]) -> str:
        name, value = argument.groups()
        value = "" if value == "True" else value.strip("\"'")
        return f"--{_FLAGS.get(name, name).replace('_', '-')} {value}".rstrip()

    return _ARGUMENT.sub(flag, str(message))


def tell(message: object) -> None:
    write_line(printable(with_flags(message)), sys.stderr)


def write_line(text: str, stream: TextIO) -> None:
    """On a terminal, a progress bar makes way."""
    if stream.isatty():
        from tqdm import tqdm

        tqdm.write(text, stream)
    else:
        print(text, file=stream, flush=True)
