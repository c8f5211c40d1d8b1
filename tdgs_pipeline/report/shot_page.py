"""The page of one array in one shot. It holds the reduced traces, and the browser draws them."""

import base64
import json
import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.checksums import channel_checksums
from tdgs_pipeline.core.findings import Interval
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.timebase import time_text
from tdgs_pipeline.report.close_ups import close_ups
from tdgs_pipeline.report.envelope import Envelope, envelope
from tdgs_pipeline.report.page import relative_link, review_terms, write_page
from tdgs_pipeline.report.partners import closest_partners, overview_range, unexamined_intervals

_MATRIX_PIXELS = 768
_CLOSE_UP_BYTES = 1_500_000
_INTERVALS_IN_ALL = 12_000
_CHECKSUMS = re.compile(rb'<meta name="tdgs-checksums" content="([\w-]+)">')
_HEAD_LINES = 8


def write_shot_page(result: Result, path: Path | str, campaign_page: Path | None = None) -> None:
    """Write a self-contained page, which links to the `campaign_page` while it lies in its place."""
    path = Path(path)
    shot = result.require_source()
    traces = envelope(shot)
    partners = closest_partners(result, traces)
    # Time may be uneven: the digits follow its densest part.
    step_s = float(np.diff(traces.time_s).min(initial=result.step_s * traces.samples_per_bin)) / traces.samples_per_bin
    most_intervals = max(2, _INTERVALS_IN_ALL // max(1, sum(map(len, result.findings))))
    data = review_terms() | {
        "file": result.file,
        "shot": result.shot,
        "array": result.array,
        "verdicts": "".join(verdict[0] for verdict in result.verdicts),
        "channels": [
            _channel(result, traces, row, closest, step_s, most_intervals) for row, closest in enumerate(partners)
        ],
        "campaign": campaign_page
        and {"link": relative_link(path, campaign_page), "back": relative_link(campaign_page, path)},
        "extent": result.extent_s,
        "step": step_s,
        "scoreLimit": round(1 - result.operating_point.cut, 9),
        "unexamined": _as_text(unexamined_intervals(result), step_s, _INTERVALS_IN_ALL // 10),
        "overviewRange": overview_range(result, traces),
        "traces": _packed_traces(traces),
        "closeUps": _packed_close_ups(close_ups(result, traces, partners)),
        **_packed_matrix(result.similarity),
    }
    write_page(
        path,
        "shot.html",
        title=result.title or "Channels",
        result=result,
        checksums="".join(channel_checksums(shot)),
        judged_s=[time_text(seconds, step_s) for seconds in result.extent_s or ()],
        samples_per_bin=traces.samples_per_bin,
        data=data,
    )


def checksums_in(page: Path) -> str:
    """The joined checksums of a page's channels. A page written by release 0.1.0 has none."""
    with page.open("rb") as stream:
        found = _CHECKSUMS.search(b"".join(islice(stream, _HEAD_LINES)))
    return found[1].decode() if found else ""


def _channel(
    result: Result, traces: Envelope, row: int, partners: list[int], step_s: float, most_intervals: int
) -> dict[str, Any]:
    return {
        "name": result.channels[row],
        "score": None if np.isnan(result.scores[row]) else round(float(result.scores[row]), 6),
        "basis": result.basis[row],
        "event": next((event.event for event in result.events if event.number == row + 1), None),
        "findings": [
            {
                "fault": finding.fault,
                "partner": finding.partner,
                "count": len(finding.intervals),
                "intervals": _as_text(finding.intervals, step_s, most_intervals),
            }
            for finding in result.findings[row]
        ],
        "partners": partners,
        "sharedRange": traces.range_showing([row], partners),
        "thumbnailRange": traces.range_of_most([row, *partners]),
    }


def _as_text(intervals: Sequence[Interval], step_s: float, most: int) -> list[list[str]]:
    """The intervals' ends as people read them. Beyond `most` intervals, the closest are joined."""
    ends = np.reshape(intervals, (-1, 2))
    if len(ends) > most:
        breaks = np.sort(np.argsort(ends[:-1, 1] - ends[1:, 0], kind="stable")[: most - 1])
        ends = np.column_stack([ends[np.r_[0, breaks + 1], 0], ends[np.r_[breaks, -1], 1]])
    return [[time_text(seconds, step_s) for seconds in interval] for interval in ends.tolist()]


def _packed_close_ups(groups: Iterable[list[tuple[int, Envelope]]]) -> list[dict[str, Any]]:
    kept: list[dict[str, Any]] = []
    room = _CLOSE_UP_BYTES
    for group in groups:
        packed = [{"row": row} | _packed_traces(level) for row, level in group]
        if (room := room - len(json.dumps(packed))) < 0:
            break
        kept += packed
    return kept


def _packed_traces(traces: Envelope) -> dict[str, Any]:
    """Even times are given by their ends, and bins of one sample by one value."""
    times, size = traces.time_s, traces.samples_per_bin
    line = np.linspace(times[0], times[-1], len(times))
    even = np.abs(times - line).max() <= 0.1 * np.ptp(times) / len(times) / size
    return {
        "start": traces.start,
        "size": size,
        "bins": len(times),
        "times": times[[0, -1]].tolist() if even else _packed(times, "<f8"),
        "low": _packed(traces.low, "<f4"),
        **({"high": _packed(traces.high, "<f4")} if size > 1 else {}),
    }


def _packed_matrix(similarity: NDArray[np.float32]) -> dict[str, Any]:
    """The pair probabilities in 254ths, or 255 for none; averaged over squares when channels outnumber pixels."""
    pooled = math.ceil(len(similarity) / _MATRIX_PIXELS)
    cuts = np.arange(0, len(similarity), pooled)
    total, count = (
        np.add.reduceat(np.add.reduceat(values, cuts, axis=0, dtype=np.float32), cuts, axis=1)
        for values in (np.nan_to_num(similarity), ~np.isnan(similarity))
    )
    return {"pooled": pooled, "similarity": _packed(np.where(count, np.rint(254 * total / count.clip(1)), 255), "u1")}


def _packed(values: NDArray[np.floating], dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
