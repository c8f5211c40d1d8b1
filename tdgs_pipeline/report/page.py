"""Self-contained HTML pages, rendered from the templates beside this module."""

import base64
import io
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.checksums import CHECKSUM_LETTERS
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.labels.table import LABELS
from tdgs_pipeline.report.style import PARTNER_COLOURS, VERDICT_COLOURS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_page(path: Path, template: str, *, title: str, **context: Any) -> None:
    """Render a template that extends base.html. All that it is given is escaped."""
    html = _environment().get_template(template).render(title=title, **context)
    with replacing(path) as partial:
        partial.write_text(html, encoding="utf-8", errors="replace")


def review_terms() -> dict[str, Any]:
    """What the review's script shares with the reader of label files."""
    letters = {CORRECT: "c", INCORRECT: "i", UNKNOWN: "?"}
    return {"checksumLetters": CHECKSUM_LETTERS, "labelWords": {word: letters[label] for word, label in LABELS.items()}}


def relative_link(page: Path, target: Path) -> str:
    """A link that still works when the folder that holds both is moved."""
    return quote(os.fsencode(Path(os.path.relpath(target, page.parent)).as_posix()))


def figure_uri(figure: "Figure") -> str:
    """A Matplotlib figure as the source of an image."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(verdict_colours=VERDICT_COLOURS, partner_colours=PARTNER_COLOURS, counted=counted)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
