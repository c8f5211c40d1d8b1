"""The order in which shots follow each other."""

from typing import Any

from tdgs_pipeline.core.words import by_number


def shot_order(shot: str, file: str, array: str) -> tuple[Any, ...]:
    """A sort key that puts 20250312.9 before 20250312.10, and leaves no ties to the order of the arguments."""
    return by_number(shot), by_number(file), by_number(array), shot, file, array
