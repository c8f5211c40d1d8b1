"""The page of an evaluation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tdgs_pipeline.core.errors import OutputError
from tdgs_pipeline.evaluation.assessment import Evaluation
from tdgs_pipeline.report.measure_figures import curves_figure, errors_figure, roc_figure
from tdgs_pipeline.report.measure_tables import comparison_table, describe_shots, evaluation_tables, headline
from tdgs_pipeline.report.page import figure_uri, write_page
from tdgs_pipeline.report.style import figure

ROWS_SHOWN = 100


def check_page_path(path: Path) -> None:
    """Only a page may be replaced: in `--report shots/*.h5` the first shot would be taken for the report."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        raise OutputError(f"{path}: exists, and is not an HTML page. Name a file such as report.html.")


def write_evaluation_page(evaluation: Evaluation | Sequence[Evaluation], path: Path | str) -> None:
    """Write one self-contained HTML file on what `evaluate` returned: for one model, or for several side by side."""
    check_page_path(Path(path))
    evaluations = [evaluation] if isinstance(evaluation, Evaluation) else evaluation
    write_page(
        Path(path),
        "evaluation.html",
        title="Evaluation",
        shots=describe_shots(evaluations[0]),
        failed=evaluations[0].failed,
        comparison=comparison_table(evaluations),
        errors=figure_uri(errors_figure(evaluations)),
        models=list(map(_section, evaluations)),
        figure=figure,
    )


def _section(evaluation: Evaluation) -> dict[str, Any]:
    point, curves = evaluation.operating_point, []
    if evaluation.forecast:
        by_degree, by_cut = evaluation.curves()
        by_limit = by_cut._replace(positions=tuple(1 - cut for cut in by_cut.positions))
        curves = [
            curves_figure(by_limit, "score limit", 1 - point.cut),
            curves_figure(by_degree, "degree", point.degree),
        ]
    return {
        "name": evaluation.model,
        "headline": headline(evaluation),
        "warning": evaluation.warning,
        "tables": evaluation_tables(evaluation, ROWS_SHOWN),
        "roc": figure_uri(roc_figure(evaluation)),
        "curves": list(map(figure_uri, curves)),
    }
