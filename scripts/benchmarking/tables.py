"""Markdown output, ready for the docs."""

from collections.abc import Iterable, Mapping


def print_table(title: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Print each row as soon as it is measured, under the first row's keys."""
    print(f"\n### {title}\n")
    for number, row in enumerate(rows):
        if number == 0:
            _print_row(row.keys())
            _print_row(["---"] * len(row))
        _print_row(row.values())


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.1f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds * 1e3:.0f} ms"


def shape(channels: int, samples: int) -> str:
    return f"{channels} x {samples:,}"


def _print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(str(cell).replace("|", r"\|") for cell in cells), "|", flush=True)
