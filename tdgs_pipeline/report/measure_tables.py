"""The tables of an evaluation, which the terminal and the page both show."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tdgs_pipeline.evaluation.confusion import MEASURES
from tdgs_pipeline.evaluation.measures import ClosedForm
from tdgs_pipeline.report.numbers import figure

if TYPE_CHECKING:
    from tdgs_pipeline.evaluation.assessment import Evaluation

MEASURE_TITLES = {
    "E1": "E1  recall of incorrect data",
    "E2": "E2  precision of incorrect data",
    "E3": "E3  recall of correct data",
    "E4": "E4  precision of correct data",
}
_PAIR_TITLES = {
    "Q1": "Q1  share of channels that are correct",
    "Q2": "Q2  recall of similar pairs",
    "Q3": "Q3  recall of dissimilar pairs",
    "k1": "k1  similar, and predicted so",
    "k2": "k2  similar, and missed",
    "k3": "k3  dissimilar, and predicted so",
    "k4": "k4  dissimilar, and missed",
    "precision": "precision of dissimilar pairs",
    "F1": "F1",
    "G_mean": "G-mean",
    "ROC_AUC": "ROC AUC",
}


class Table(NamedTuple):
    """The first `text_columns` hold text, and the others figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    notes: Sequence[str] = ()
    text_columns: int = 1


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def describe_setting(form: ClosedForm) -> str:
    rule = "absolute rule" if form.degree == 1 else f"threshold rule at degree {form.degree:g}"
    return f"N = {form.channels:,}, n = {form.correct:,} (Q1 = {form.Q1:.3g}), {rule}"


def describe_evaluation(evaluation: "Evaluation") -> str:
    point, channels = evaluation.operating_point, counted(sum(evaluation.confusion), "labelled channel")
    return (
        f"Model: {evaluation.model}, at degree {point.degree:g} and cut {point.cut:g}. "
        f"{counted(evaluation.shots, 'shot')}, {channels}, {counted(evaluation.confusion.errors, 'error')}."
    )


def evaluation_tables(evaluation: "Evaluation", most_shots: int) -> dict[str, Table]:
    pairs = [(_PAIR_TITLES[name], value) for name, value in evaluation.pairs._asdict().items()]
    tables = {
        "measures": _measures(evaluation),
        "channels": _channels(evaluation),
        "pairs": Table("Pairs", ("", "value"), pairs),
        "faults": Table(
            "By kind of fault",
            ("kind", "faults", "found", "E1", "kind right", "overlap"),
            [(kind, *figures) for kind, figures in evaluation.by_fault.items()],
            ["Among those found: the share named rightly, and the median intersection over union in time."],
        ),
        "shots": _shots(evaluation, most_shots),
    }
    return {name: table for name, table in tables.items() if table.rows}


def _measures(evaluation: "Evaluation") -> Table:
    columns = evaluation.measured, evaluation.intervals.values(), evaluation.closed_form, evaluation.clustered
    correct, incorrect = map(figure, evaluation.clustering)
    return Table(
        "Measured and predicted",
        ("", "measured", "95% interval", "closed form", "clustered"),
        list(zip(MEASURE_TITLES.values(), *columns, strict=True)),
        [f"Clustering of pair errors (0 none, 1 total): {incorrect} in incorrect channels, {correct} in correct ones."],
    )


def _channels(evaluation: "Evaluation") -> Table:
    counts = evaluation.confusion
    return Table(
        "Channels",
        ("label", "flagged", "not flagged"),
        [("incorrect", counts.WW, counts.WR), ("correct", counts.RW, counts.RR)],
        [
            f"{evaluation.missing:,} missing (count as flagged), {evaluation.unjudged:,} unjudged (count as not "
            f"flagged), {evaluation.unknown:,} without a label (left out)."
        ],
    )


def _shots(evaluation: "Evaluation", most: int) -> Table:
    worst = sorted(evaluation.by_shot, key=lambda row: -row.confusion.errors)[:most]
    several_arrays = len(evaluation.by_shot) > evaluation.shots
    rows = [
        (f"{file}  {array}" if several_arrays else file, shot, counts.WW, counts.WR, counts.RW, *counts.measures)
        for file, shot, array, counts in worst
    ]
    left = len(evaluation.by_shot) - len(rows)
    notes = [f"And {left:,} more, which --json lists."] if left else []
    header = ("file", "shot", "found", "missed", "false alarms", *MEASURES)
    return Table("By shot, most errors first", header, rows, notes, text_columns=2)
