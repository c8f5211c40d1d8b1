"""Closed forms, evaluations and choices as people read them in a terminal."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tdgs_pipeline.cli.tables import table
from tdgs_pipeline.cli.terminal import printable
from tdgs_pipeline.core.words import counted
from tdgs_pipeline.evaluation.confusion import MEASURES, Confusion
from tdgs_pipeline.evaluation.measures import ClosedForm
from tdgs_pipeline.evaluation.tally import describe_point
from tdgs_pipeline.report import measure_tables
from tdgs_pipeline.report.measure_tables import FEARS, MEASURE_TITLES, Table

if TYPE_CHECKING:
    from tdgs_pipeline.evaluation.assessment import Evaluation
    from tdgs_pipeline.evaluation.choice import Choice, Option

ROWS_SHOWN = 15
FRONT_SHOWN = 8
_REASONS = {
    "gain": "The operating point was moved, for a gain in {measure} that is beyond chance.",
    "floors": "The operating point was moved, since the model's own does not meet the floors.",
    "no-gain": "The operating point was left alone: none safely within the floors gains {measure} beyond chance.",
    "few-shots": "The operating point was left alone: it takes six labelled shots, new to the model, to show a gain.",
    "failed-later": "The operating point was left alone: the search's best lost {measure} or broke a floor later on.",
}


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


def evaluation_text(evaluations: Sequence["Evaluation"]) -> str:
    """One model in full. Of several, the figures side by side, and each one's wrong channels."""
    opening = [*map(measure_tables.headline, evaluations), measure_tables.describe_shots(evaluations[0])]
    if len(evaluations) == 1:
        tables = list(measure_tables.evaluation_tables(evaluations[0], ROWS_SHOWN).values())
    else:
        tables = [measure_tables.comparison_table(evaluations)] + [
            content._replace(title=f"{content.title}: {evaluation.model}")
            for evaluation in evaluations
            for name, content in measure_tables.evaluation_tables(evaluation, ROWS_SHOWN).items()
            if name in ("missed", "false_alarms")
        ]
    return "\n\n".join(["\n".join(map(printable, opening)), *map(titled, tables)])


def choice_text(choice: "Choice") -> str:
    preference, winner = choice.preference, choice.winner
    fear = f"{preference.measure}, for fear of {FEARS[preference.measure]}"
    basis = "closed forms" if choice.by_closed_form else "measured values"
    step = math.ceil(len(choice.front) / FRONT_SHOWN)
    front = [option for place, option in enumerate(choice.front) if place % step == 0 or option == winner]
    front_title = f"Trade-off front of {preference.measure} and {preference.opposing}"
    if step > 1:
        front_title += f" ({len(front)} of its {len(choice.front)} points; --json has all)"
    reason = _REASONS[choice.reason].format(measure=preference.measure)
    return "\n\n".join(
        [
            f"Preferring {fear}, with {preference.describe_floors()}. The {basis} decide.",
            _options(f"Ranking on the {counted(choice.shots, 'shot')} that the search saw", choice.ranking, choice),
            _options(front_title, front, choice)
            + f"\n  Rank-biased overlap with the other ranking, measured or closed-form: {choice.rank_agreement:.2f}"
            " (1 is the same order).",
            f"Chosen: {printable(winner.candidate)} at {describe_point(winner.point)}.\n{reason}",
            _expectation(choice),
        ]
    )


def before_and_after(before: Confusion, after: Confusion) -> str:
    return f"  Before: {before.in_words()}.\n  After:  {after.in_words()}."


def titled(content: Table) -> str:
    lines = [printable(content.title), table([*map(printable, content.header)], content.rows, content.text_columns)]
    return "\n".join([*lines, *(f"  {note}" for note in content.notes)])


def _expectation(choice: "Choice") -> str:
    held_out, preference = choice.cross_validated, choice.preference
    if held_out is None:
        unknown = "No shot could be held out, so how it does on others is unknown. On the shots of the search:"
        return f"{unknown}\n{before_and_after(choice.before, choice.winner.confusion)}"
    shots = counted(held_out.shots, "shot")
    expected = Table(
        f"What to expect, from the last {shots}, which neither training nor the search saw",
        ("the share of", "measured", "95% interval for as many shots again"),
        list(zip(MEASURE_TITLES.values(), held_out.confusion.measures, held_out.intervals.values(), strict=True)),
        [f"The floors ({preference.describe_floors()}) {'held' if held_out.floors_held else 'did NOT hold'} there."]
        * bool(preference.floors),
    )
    return f"{titled(expected)}\n\nOn the last {shots}:\n{before_and_after(held_out.before, held_out.confusion)}"


def _options(title: str, options: Sequence["Option"], choice: "Choice") -> str:
    rows = [
        (
            option.candidate,
            f"{1 - option.point.cut:g}",
            f"{option.point.degree:g}",
            option.confusion.WR,
            option.confusion.RW,
            *(option.closed_form if choice.by_closed_form else option.confusion.measures),
            "met" if option.meets_floors else "not met",
            "yes" if option.gains_beyond_chance else "no",
        )
        for option in options
    ]
    header = ("model", "score limit", "degree", "missed", "false alarms", *MEASURES, "floors", "sure gain")
    return titled(Table(title, header, rows))
