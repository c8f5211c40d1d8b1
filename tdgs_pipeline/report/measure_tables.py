"""The sentences and tables of an evaluation, which the terminal and the page both show."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tdgs_pipeline.core.words import counted
from tdgs_pipeline.evaluation.confusion import MEASURES
from tdgs_pipeline.evaluation.measures import ClosedForm
from tdgs_pipeline.evaluation.tally import describe_point
from tdgs_pipeline.report.style import figure

if TYPE_CHECKING:
    from tdgs_pipeline.evaluation.assessment import ChannelErrors, Evaluation

MEASURE_TITLES = {
    "E1": "E1  faults that are flagged",
    "E2": "E2  flags that are real faults",
    "E3": "E3  good channels that are kept",
    "E4": "E4  kept channels that are good",
}
FEARS = {"E1": "a missed fault", "E2": "a needless alarm", "E3": "a lost good channel", "E4": "bad data kept"}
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
_SHOTS_NAMED = 5


class Table(NamedTuple):
    """The first `text_columns` hold text, and the others figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    notes: Sequence[str] = ()
    text_columns: int = 1


def describe_setting(form: ClosedForm) -> str:
    rule = "absolute rule" if form.degree == 1 else f"threshold rule at degree {form.degree:g}"
    return f"N = {form.channels:,}, n = {form.correct:,} (Q1 = {form.Q1:.3g}), {rule}"


def headline(evaluation: "Evaluation") -> str:
    name = "The bundled model" if evaluation.model == "bundled" else evaluation.model
    unjudged = f" It left {counted(evaluation.unjudged, 'channel')} unjudged." * bool(evaluation.unjudged)
    return f"{name} {evaluation.confusion.in_words()}.{unjudged}"


def describe_shots(evaluation: "Evaluation") -> str:
    how = "with the history of those before it" if evaluation.history else "alone"
    channels = counted(sum(evaluation.confusion), "labelled channel")
    return f"{counted(evaluation.shots, 'shot')}, {channels}. Each shot was judged {how}."


def comparison_table(evaluations: Sequence["Evaluation"]) -> Table:
    """A column for each model."""
    columns = [
        [
            describe_point(each.operating_point),
            each.confusion.WR,
            each.confusion.RW,
            *(cell for pair in zip(each.measured, each.intervals.values(), strict=True) for cell in pair),
        ]
        for each in evaluations
    ]
    titles = [("operating point", ""), ("faults missed", ""), ("false alarms", "")]
    titles += [row for name in MEASURES for row in ((MEASURE_TITLES[name], FEARS[name]), (f"{name}  95% interval", ""))]
    return Table(
        "Side by side",
        ("", "watch it if you fear", *(each.model for each in evaluations)),
        [(*title, *cells) for title, *cells in zip(titles, *columns, strict=True)],
        ["The measured values decide."],
        text_columns=2,
    )


def evaluation_tables(evaluation: "Evaluation", most_rows: int) -> dict[str, Table]:
    """Those that have rows, the most useful first."""
    several_arrays = len({row.array for row in evaluation.by_shot}) > 1
    pairs = [(_PAIR_TITLES[name], value) for name, value in evaluation.pairs._asdict().items()]
    tables = {
        "measures": _measures(evaluation),
        "missed": _shortened(_channel_errors("Missed", evaluation.missed, several_arrays), most_rows),
        "false_alarms": _shortened(_channel_errors("False alarms", evaluation.false_alarms, several_arrays), most_rows),
        "channels": _channels(evaluation),
        "faults": Table(
            "By kind of fault",
            ("kind", "faults", "found", "E1", "kind right", "overlap"),
            [(kind, *figures) for kind, figures in evaluation.by_fault.items()],
            ["Among those found: the share named rightly, and the median intersection over union in time."],
        ),
        "shots": _shortened(_shots(evaluation, several_arrays), most_rows),
        "forecast": _forecast(evaluation),
        "pairs": Table("Pairs", ("", "value"), pairs),
    }
    return {name: table for name, table in tables.items() if table.rows}


def _shortened(table: Table, most: int) -> Table:
    left = len(table.rows) - most
    return table._replace(rows=table.rows[:most], notes=[f"And {left:,} more, which --json lists."] * (left > 0))


def _measures(evaluation: "Evaluation") -> Table:
    columns = FEARS.values(), evaluation.measured, evaluation.intervals.values(), evaluation.closed_form
    return Table(
        f"Measured at {describe_point(evaluation.operating_point)}",
        ("the share of", "watch it if you fear", "measured", "95% interval", "closed form"),
        list(zip(MEASURE_TITLES.values(), *columns, strict=True)),
        ["The measured values decide. The closed forms take pair errors to be independent, which they seldom are."],
        text_columns=2,
    )


def _forecast(evaluation: "Evaluation") -> Table:
    shots, *columns = evaluation.forecast or (0,)
    correct, incorrect = map(figure, evaluation.clustering)
    return Table(
        f"Predicted from the first {counted(evaluation.shots - shots, 'shot')}, and measured on the last {shots:,}",
        ("", "measured", "closed form", "clustered"),
        list(zip(MEASURE_TITLES.values(), *columns, strict=True)) if shots else [],
        [f"Clustering of pair errors (0 none, 1 total): {incorrect} in incorrect channels, {correct} in correct ones."],
    )


def _channel_errors(title: str, channels: Sequence["ChannelErrors"], several_arrays: bool) -> Table:
    rows = [
        (
            f"{array}  {channel}" if several_arrays else channel,
            ", ".join(shots[:_SHOTS_NAMED] + ["..."] * (len(shots) > _SHOTS_NAMED)),
            len(shots),
        )
        for array, channel, _, shots in channels
    ]
    return Table(title, ("channel", "in shots", "times"), rows, text_columns=2)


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


def _shots(evaluation: "Evaluation", several_arrays: bool) -> Table:
    worst = sorted((row for row in evaluation.by_shot if row.confusion.errors), key=lambda row: -row.confusion.errors)
    rows = [
        (f"{file}  {array}" if several_arrays else file, shot, counts.WW, counts.WR, counts.RW)
        for file, shot, array, counts in worst
    ]
    return Table("Shots with errors", ("file", "shot", "found", "missed", "false alarms"), rows, text_columns=2)
