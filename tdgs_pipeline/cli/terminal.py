"""Messages for people, on standard error."""

import sys


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def tell(message: object) -> None:
    print(printable(message), file=sys.stderr)
