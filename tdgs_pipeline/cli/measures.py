"""`tdgs measures`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from tdgs_pipeline.cli import options


def measures(
    channels: Annotated[int, Option(metavar="N", help="How many channels there are.")],
    correct: Annotated[int, Option(metavar="n", help="How many of them are correct.")],
    q2: Annotated[float, Option("--q2", metavar="Q2", help="The recall of similar pairs.")],
    q3: Annotated[float, Option("--q3", metavar="Q3", help="The recall of dissimilar pairs.")],
    degree: Annotated[float, Option(metavar="D", help="The threshold rule's degree; 1 is the absolute rule.")] = 1.0,
    as_json: options.Json = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw E1-E4 over Q2 and Q3: .png, .pdf or .svg.")] = None,
) -> None:
    """Give E1-E4 in the paper's closed forms, from the recalls of pairs."""
    from tdgs_pipeline.cli.measure_text import closed_form_text
    from tdgs_pipeline.evaluation.measures import measures

    form = measures(channels, correct, q2, q3, degree)
    if plot is not None:
        from tdgs_pipeline.report.measure_figures import plot_measures

        plot_measures(form, plot)
    print(json.dumps(form.to_dict()) if as_json else closed_form_text(form))
