"""Figures as aligned text."""

from collections.abc import Iterable, Sequence

from tabulate import simple_separated_format, tabulate

from tdgs_pipeline.cli.terminal import printable
from tdgs_pipeline.report.style import figure

_FORMAT = simple_separated_format("  ")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """The first `text_columns` are aligned left, and the others right."""
    cells = [list(header), *([printable(figure(cell)) for cell in row] for row in rows)]
    aligns = ["left"] * text_columns + ["right"] * (len(header) - text_columns)
    text = tabulate(cells, tablefmt=_FORMAT, colalign=aligns, disable_numparse=True)
    return "\n".join(f"  {line}" for line in text.splitlines())
