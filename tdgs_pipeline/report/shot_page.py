"""The page of one array in one shot. It holds the reduced traces, and the browser draws them."""

import base64
import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.result import Result
from tdgs_pipeline.report.envelope import Envelope, envelope
from tdgs_pipeline.report.page import relative_link, write_page
from tdgs_pipeline.report.partners import closest_partners, overview_range

_MATRIX_PIXELS = 768


def write_shot_page(result: Result, path: Path | str, campaign_page: Path | None = None) -> None:
    """Write a self-contained page. Pages that name the same `campaign_page` link to it and share their overrulings."""
    path = Path(path)
    shot = result.require_source()
    traces = envelope(shot)
    partners = closest_partners(result, traces)
    first, last = shot.span
    data = {
        "file": result.file,
        "shot": result.shot,
        "array": result.array,
        "channels": [_channel(result, traces, row, own) for row, own in enumerate(partners)],
        "overviewRange": overview_range(result, traces),
        "times": traces.time_s.tolist(),
        "ranges": traces.ranges.tolist(),
        "extremes": _packed(traces.shares, "<u2"),
        **_packed_matrix(result.similarity),
    }
    write_page(
        path,
        "shot.html",
        title=result.title or "Channels",
        result=result,
        counts=Counter(result.verdicts),
        samples=last - first,
        judged_s=(shot.time_at(first), shot.time_at(last - 1)),
        campaign_link=relative_link(path, campaign_page) if campaign_page else "",
        data=data,
    )


def _channel(result: Result, traces: Envelope, row: int, partners: list[int]) -> dict[str, Any]:
    touched = (traces.bins_of(span) for span in result.spans[row])
    return {
        "name": result.channels[row],
        "verdict": result.verdicts[row],
        "score": None if np.isnan(result.scores[row]) else round(float(result.scores[row]), 3),
        "fault": result.faults[row],
        "finding": result.describe_fault(row),
        "faultyBins": sorted({(bins.start, bins.stop) for bins in touched}),
        "partners": partners,
        "sharedRange": traces.shared_range(partners or [row], [row]),
    }


def _packed_matrix(similarity: NDArray[np.float32]) -> dict[str, Any]:
    """The pair probabilities, averaged over squares of channels when there are more than pixels."""
    pooled = math.ceil(len(similarity) / _MATRIX_PIXELS)
    cuts = np.arange(0, len(similarity), pooled)
    total, count = (
        np.add.reduceat(np.add.reduceat(values, cuts, axis=0, dtype=np.float32), cuts, axis=1)
        for values in (np.nan_to_num(similarity), ~np.isnan(similarity))
    )
    return {"pooled": pooled, "similarity": _packed(total / np.where(count, count, np.nan), "u1")}


def _packed(shares: NDArray[np.floating], dtype: str) -> str:
    """Values from 0 to 1 as unsigned integers in base 64. The largest integer stands for NaN."""
    absent = np.iinfo(dtype).max
    codes = np.where(np.isnan(shares), absent, np.rint(shares * (absent - 1))).astype(dtype)
    return base64.b64encode(codes.tobytes()).decode()
