"""Figures as aligned text."""

from collections.abc import Iterable, Sequence

from tdgs_pipeline.cli.terminal import printable
from tdgs_pipeline.report.numbers import figure


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """The first `text_columns` are aligned left, and the others right."""
    cells = [list(header), *([printable(figure(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = ["<"] * text_columns + [">"] * (len(header) - text_columns)
    return "\n".join(
        "".join(f"  {cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)).rstrip()
        for row in cells
    )
