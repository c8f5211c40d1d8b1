"""One result as a Matplotlib figure."""

from collections.abc import Iterable
from textwrap import fill

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tdgs_pipeline.core.errors import UsageError
from tdgs_pipeline.core.findings import Interval
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.report.envelope import Envelope, envelope
from tdgs_pipeline.report.partners import closest_partners, overview_range, unexamined_intervals
from tdgs_pipeline.report.style import PARTNER_COLOURS, VERDICT_COLOURS

_PER_ROW = 3
_LEGEND_LETTERS = 48


def plot(result: Result, channels: list[str] | None = None) -> Figure:
    """Draw all traces, the pairs' dissimilarities, and some channels with their closest correct partners.

    Parameters
    ----------
    channels
        The names of the channels that get a panel of their own. By default, the six most suspect incorrect ones.
    """
    rows = _rows(result, channels)
    traces = envelope(result.require_source())
    extra = -(-len(rows) // _PER_ROW)
    figure = pyplot.figure(figsize=(12, 3.8 + 3.0 * extra), layout="constrained")
    grid = figure.add_gridspec(1 + extra, _PER_ROW, height_ratios=[3.8] + [3.0] * extra)
    _draw_overview(figure.add_subplot(grid[0, :-1]), result, traces)
    _draw_pairs(figure.add_subplot(grid[0, -1]), result)
    partners = closest_partners(result, traces)
    for position, row in enumerate(rows):
        _draw_comparison(figure.add_subplot(grid[_PER_ROW + position]), result, traces, row, partners[row])
    return figure


def _rows(result: Result, names: list[str] | None) -> list[int]:
    if names is None:
        incorrect = np.flatnonzero(result.incorrect)
        return sorted(incorrect[np.argsort(-result.scores[incorrect], kind="stable")][: 2 * _PER_ROW].tolist())
    if unknown := [name for name in names if name not in result.channels]:
        raise UsageError(f"No channel is named {unknown[0]!r}. The first is {result.channels[0]!r}.")
    return [result.channels.index(name) for name in names]


def _draw_overview(axes: Axes, result: Result, traces: Envelope) -> None:
    legend = []
    for verdict in (Verdict.CORRECT, Verdict.UNJUDGED, Verdict.INCORRECT):
        rows = np.flatnonzero(result.having(verdict)).tolist()
        if not rows:
            continue
        opacity = 0.9 if verdict == Verdict.INCORRECT else float(np.clip(2 / np.sqrt(len(rows)), 0.08, 0.7))
        for row in rows:
            _draw_trace(axes, traces, row, VERDICT_COLOURS[verdict], opacity)
        legend.append((f"{len(rows)} {verdict}", VERDICT_COLOURS[verdict]))
    _frame(axes, result, *overview_range(result, traces))
    reason = f"\n{fill(f'Unjudged: {result.reason}', 80)}" if result.reason else ""
    _finish(axes, (result.title or "All traces") + reason, legend)


def _draw_pairs(axes: Axes, result: Result) -> None:
    """On the scale of the scores, and white at their limit."""
    limit = 1 - result.operating_point.cut
    stops = [(0.0, VERDICT_COLOURS[Verdict.CORRECT]), (limit, "white"), (1.0, VERDICT_COLOURS[Verdict.INCORRECT])]
    colours = LinearSegmentedColormap.from_list("dissimilarity", stops).with_extremes(bad="0.88")
    edge = len(result.channels) + 0.5
    image = axes.imshow(1 - result.similarity, colours, vmin=0, vmax=1, extent=(0.5, edge, edge, 0.5))
    axes.figure.colorbar(image, ax=axes, shrink=0.85, label=f"score limit {limit:g}")
    axes.set_title("Pair dissimilarity", loc="left")
    axes.set_xlabel("channel number")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))


def _draw_comparison(axes: Axes, result: Result, traces: Envelope, row: int, partners: list[int]) -> None:
    main_colour = VERDICT_COLOURS[Verdict.INCORRECT] if result.incorrect[row] else "black"
    lines = [(row, main_colour), *zip(partners, PARTNER_COLOURS, strict=False)]
    for drawn, colour in lines:
        _draw_trace(axes, traces, drawn, colour, 0.85)
    _shade(axes, result.intervals[row], Verdict.INCORRECT)
    _frame(axes, result, *traces.range_showing([row], partners))
    faults = ", ".join(finding.fault for finding in result.findings[row])
    basis = "" if result.basis[row] == "shot" else f" (by {result.basis[row]})"
    legend = [(result.channels[drawn], colour) for drawn, colour in lines]
    _finish(axes, f"{result.channels[row]}: {faults or result.verdicts[row]}{basis}", legend)


def _frame(axes: Axes, result: Result, low: float, high: float) -> None:
    _shade(axes, unexamined_intervals(result), Verdict.UNJUDGED)
    if high > low:
        axes.set_ylim(low - (high - low) / 20, high + (high - low) / 20)


def _shade(axes: Axes, intervals: Iterable[Interval], verdict: Verdict) -> None:
    stretches = [(first, last - first) for first, last in intervals]
    colour = VERDICT_COLOURS[verdict] + "1f"
    axes.broken_barh(stretches, (0, 1), transform=axes.get_xaxis_transform(), color=colour, linewidth=1, zorder=0)


def _draw_trace(axes: Axes, traces: Envelope, row: int, colour: str, opacity: float) -> None:
    """A line that visits the minimum and the maximum of every bin."""
    extremes = np.column_stack([traces.low[row], traces.high[row]]).ravel()
    axes.plot(traces.time_s.repeat(2), extremes, color=colour, alpha=opacity, linewidth=0.9)


def _finish(axes: Axes, title: str, legend: list[tuple[str, str]]) -> None:
    """Users' text is never read as mathematics."""
    axes.set_title(title, loc="left", parse_math=False)
    axes.set_xlabel("time (s)")
    axes.margins(x=0)
    axes.spines[["top", "right"]].set_visible(False)
    if legend:
        box = axes.legend(
            [Line2D([], [], color=colour) for _, colour in legend],
            [name for name, _ in legend],
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=4,
            ncols=max(1, _LEGEND_LETTERS // (4 + max(len(name) for name, _ in legend))),
            handlelength=1,
            columnspacing=1,
            fontsize="small",
            frameon=False,
        )
        for text in box.get_texts():
            text.set_parse_math(False)
