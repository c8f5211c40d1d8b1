"""Closed forms, evaluations and choices as people read them in a terminal."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tdgs_pipeline.cli.tables import table
from tdgs_pipeline.cli.terminal import printable
from tdgs_pipeline.evaluation.confusion import MEASURES
from tdgs_pipeline.evaluation.measures import ClosedForm
from tdgs_pipeline.report import measure_tables
from tdgs_pipeline.report.measure_tables import MEASURE_TITLES, Table, counted
from tdgs_pipeline.report.numbers import figure

if TYPE_CHECKING:
    from tdgs_pipeline.evaluation.assessment import Evaluation
    from tdgs_pipeline.evaluation.choice import Choice, Option

SHOTS_SHOWN = 25
FRONT_SHOWN = 12


def closed_form_text(form: ClosedForm) -> str:
    chances = form.probabilities
    verdicts = [("incorrect (W)", chances["WW"], chances["WR"]), ("correct (R)", chances["RW"], chances["RR"])]
    notes = [
        f"{name} follows {recall} closely enough here to be replaced by it."
        for name, recall in form.stand_ins.items()
        if recall
    ]
    return "\n\n".join(
        [
            f"{measure_tables.describe_setting(form)}, Q2 = {form.Q2:g}, Q3 = {form.Q3:g}",
            table(("probability", "judged W", "judged R"), verdicts),
            table(("measure", "closed form"), [(MEASURE_TITLES[name], getattr(form, name)) for name in MEASURES]),
            "\n".join(notes) or "No measure follows Q2 or Q3 closely enough here to be replaced by it.",
        ]
    )


def evaluation_text(evaluation: "Evaluation") -> str:
    tables = measure_tables.evaluation_tables(evaluation, SHOTS_SHOWN).values()
    return "\n\n".join([printable(measure_tables.describe_evaluation(evaluation)), *map(_titled, tables)])


def choice_text(choice: "Choice") -> str:
    preference, winner = choice.preference, choice.winner
    basis = "closed-form" if choice.by_closed_form else "measured"
    step = math.ceil(len(choice.front) / FRONT_SHOWN)
    front = [option for place, option in enumerate(choice.front) if place % step == 0 or option == winner]
    front_title = f"Trade-off front of {preference.measure} and {preference.opposing}"
    if step > 1:
        front_title += f" ({len(front)} of its {len(choice.front)} points; --json has all)"
    return "\n\n".join(
        [
            f"Preferring {preference.measure} with {preference.describe_floors()}, on {counted(choice.shots, 'shot')}.",
            _options(f"Ranking ({basis} values, on the shots of the search)", choice.ranking, choice.by_closed_form),
            _options(front_title, front, choice.by_closed_form),
            "Rank-biased overlap of the rankings by closed forms and by measured values: "
            f"{choice.rank_agreement:.2f} (1 is the same order, 0 nothing in common).",
            f"Winner: {printable(winner.candidate)} at degree {winner.point.degree:g} and cut {winner.point.cut:g}.\n"
            + _expectation(choice),
        ]
    )


def _expectation(choice: "Choice") -> str:
    held_out = choice.cross_validated
    if held_out is None:
        return "One shot cannot be cross-validated, so how it does on other shots is unknown."
    figures = ", ".join(f"{name} {figure(value)}" for name, value in held_out.confusion.measures._asdict().items())
    verdict = "held" if held_out.floors_held else "did NOT hold"
    floors = f"\nThe floors ({choice.preference.describe_floors()}) {verdict} there." * bool(choice.preference.floors)
    return f"Cross-validated by shot in {held_out.folds} folds: {figures}.{floors}"


def _options(title: str, options: Sequence["Option"], by_closed_form: bool) -> str:
    rows = [
        (
            option.candidate,
            f"{option.point.degree:g}",
            f"{option.point.cut:g}",
            *(option.closed_form if by_closed_form else option.confusion.measures),
            "met" if option.meets_floors else "not met",
        )
        for option in options
    ]
    return _titled(Table(title, ("model", "degree", "cut", *MEASURES, "floors"), rows))


def _titled(content: Table) -> str:
    lines = [content.title, table(content.header, content.rows, content.text_columns)]
    return "\n".join([*lines, *(f"  {note}" for note in content.notes)])
