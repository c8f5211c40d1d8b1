"""The page of an evaluation."""

from pathlib import Path

from tdgs_pipeline.core.errors import OutputError
from tdgs_pipeline.evaluation.assessment import Evaluation
from tdgs_pipeline.report.measure_figures import curves_figure, roc_figure
from tdgs_pipeline.report.measure_tables import describe_evaluation, evaluation_tables
from tdgs_pipeline.report.numbers import figure
from tdgs_pipeline.report.page import figure_uri, write_page

SHOTS_SHOWN = 100


def check_page_path(path: Path) -> None:
    """Only a page may be replaced: in `--report shots/*.h5` the first shot would be taken for the report."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        raise OutputError(f"{path}: exists, and is not an HTML page. Name a file such as report.html.")


def write_evaluation_page(evaluation: Evaluation, path: Path | str) -> None:
    """Write one self-contained HTML file: the tables, the pair ROC, and E1-E4 against degree and cut."""
    check_page_path(Path(path))
    point = evaluation.operating_point
    by_degree, by_cut = evaluation.curves()
    write_page(
        Path(path),
        "evaluation.html",
        title="Evaluation",
        summary=describe_evaluation(evaluation),
        point=point,
        tables=evaluation_tables(evaluation, SHOTS_SHOWN),
        figure=figure,
        roc=figure_uri(roc_figure(evaluation)),
        by_degree=figure_uri(curves_figure(by_degree, "degree", point.degree)),
        by_cut=figure_uri(curves_figure(by_cut, "cut", point.cut)),
    )
