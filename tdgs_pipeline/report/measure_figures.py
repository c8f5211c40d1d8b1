"""Figures of the errors, of E1-E4, and of the pair ROC."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from tdgs_pipeline.core.atomic import replacing
from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.evaluation.measures import ClosedForm
from tdgs_pipeline.report.measure_tables import MEASURE_TITLES, describe_setting
from tdgs_pipeline.report.style import PARTNER_COLOURS
from tdgs_pipeline.report.style import figure as written

if TYPE_CHECKING:
    from tdgs_pipeline.evaluation.assessment import Curves, Evaluation

_FORMATS = ("png", "pdf", "svg")
_MARK = "#d1401f"
_ROUND_COUNTS = [step * 10**power for power in range(1, 8) for step in (1, 3)]
_LINES = {
    "measured": {"color": PARTNER_COLOURS[0], "marker": "o", "markersize": 3.5, "linewidth": 1.2, "zorder": 3},
    "clustered": {"color": PARTNER_COLOURS[1], "linewidth": 5, "alpha": 0.4},
    "closed_form": {"color": "0.35", "linestyle": "--", "linewidth": 1.2},
}


def plot_measures(form: ClosedForm, path: Path | str | None = None) -> Figure:
    """Draw E1-E4 over Q2 and Q3 at the form's N, n and degree, and write them to a .png, .pdf or .svg `path`."""
    kind = "png" if path is None else Path(path).suffix[1:].lower()
    if kind not in _FORMATS:
        raise UsageError(f"{path}: a plot's name must end in .png, .pdf or .svg.")
    recalls = np.sin(np.linspace(0, np.pi / 2, 61)) ** 2  # closer near 0 and 1, where the measures turn
    planes = form.surface(recalls).T
    figure = Figure(figsize=(9.5, 8), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (name, title), plane in zip(panels.flat, MEASURE_TITLES.items(), planes, strict=True):
        bands = axes.contourf(recalls, recalls, np.ma.masked_invalid(plane), levels=np.linspace(0, 1, 21))
        axes.plot(form.Q2, form.Q3, "o", color=_MARK, markeredgecolor="white", clip_on=False, zorder=3)
        stand_in = f", follows {form.stand_ins[name]}" if form.stand_ins[name] else ""
        axes.set_title(f"{title}\n{written(getattr(form, name))} at the dot{stand_in}", fontsize=11)
        axes.set(xlabel="Q2, recall of similar pairs", ylabel="Q3, recall of dissimilar pairs")
        axes.label_outer()
    figure.colorbar(bands, ax=panels, shrink=0.6, ticks=np.linspace(0, 1, 6))
    figure.suptitle(describe_setting(form))
    if path is not None:
        with replacing(Path(path)) as partial:
            figure.savefig(partial, format=kind, dpi=150)
    return figure


def errors_figure(evaluations: Sequence["Evaluation"]) -> Figure:
    """Misses and false alarms against the score limit, with a dot at each model's own."""
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, title, column in zip(figure.subplots(1, 2), ("faults missed", "false alarms"), (1, 2), strict=True):
        for evaluation in evaluations:
            cuts, counts = evaluation.errors_by_cut()
            dot = [cuts.index(evaluation.operating_point.cut)]
            axes.plot(1 - np.array(cuts), counts[:, column], marker="o", markevery=dot, clip_on=False)
        axes.set_yscale("symlog", linthresh=10, linscale=1.5)
        axes.yaxis.set(major_formatter="{x:,.0f}", major_locator=FixedLocator([0, 5, *_ROUND_COUNTS]))
        axes.set(xlabel="score limit", title=title, ylim=(0, max(10, axes.get_ylim()[1])))
        _quieten(axes)
    if len(evaluations) > 1:
        legend = figure.legend(axes.lines, [each.model for each in evaluations], loc="outside upper right", ncols=3)
        legend.set_frame_on(False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def roc_figure(evaluation: "Evaluation") -> Figure:
    pairs = evaluation.pairs
    figure = Figure(figsize=(4.2, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="0.6", linewidth=1)
    axes.plot(*evaluation.roc.curve(), color=PARTNER_COLOURS[0], label=f"AUC {written(pairs.ROC_AUC)}")
    if pairs.Q2 is not None and pairs.Q3 is not None:
        axes.plot(1 - pairs.Q2, pairs.Q3, "o", color=_MARK, label="operating point")
    axes.set(xlabel="1 - Q2, similar pairs missed", ylabel="Q3, dissimilar pairs found")
    axes.legend(loc="lower right", frameon=False)
    _quieten(axes)
    return figure


def curves_figure(curves: "Curves", setting: str, current: float) -> Figure:
    """E1-E4 against one setting, measured beside predicted, with its current value marked."""
    figure = Figure(figsize=(13, 3.3), layout="constrained")
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 4), MEASURE_TITLES.values(), strict=True)):
        for name, style in _LINES.items():
            axes.plot(curves.positions, getattr(curves, name)[:, column], label=name.replace("_", " "), **style)
        axes.axvline(current, color=_MARK, linewidth=1, label="operating point")
        axes.set_title(title, fontsize=11)
        axes.set_xlabel(setting)
        axes.ticklabel_format(useOffset=False)
        _quieten(axes)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False)
    return figure


def _quieten(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
