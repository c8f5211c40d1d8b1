"""Drifts that the classifier only doubts. Beside signals that ramp by themselves, it is unsure of even a large one."""

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.closeup import Closeup, Outline
from tdgs_pipeline.cleaning.trends import Fit, drift_spans
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.similarity.brief import BriefFaults
from tdgs_pipeline.similarity.survey import Survey

_DOUBTFUL_SCORE, _MOST_DOUBTFUL, _FEWEST_TRUSTED = 0.15, 4, 3
# The share of the misfit that a ramp must explain, and that much as a root mean square.
_PLAIN_TREND = 0.9, 0.03


def unnoticed_drifts(shot: Shot, survey: Survey, scores: NDArray[np.float64], passed: NDArray[np.bool_]) -> BriefFaults:
    """Among the rows that have `passed`, those which their trusted partners explain but for a ramp."""
    doubtful = np.flatnonzero(passed & (scores > _DOUBTFUL_SCORE))
    trusted = np.flatnonzero(passed & (scores <= _DOUBTFUL_SCORE))
    if not len(doubtful) or len(trusted) < _FEWEST_TRUSTED:
        return {}
    drifts: BriefFaults = {}
    with np.errstate(all="ignore"):
        outline = Outline(shot, survey, trusted)
        bins = np.ones(len(outline.bounds), dtype=bool)
        for row in doubtful[np.argsort(-scores[doubtful])[:_MOST_DOUBTFUL]].tolist():
            trend = Fit(Closeup(outline, row, ~bins, keeps_signal=True).means, bins).strongest_trend(*_PLAIN_TREND)
            if trend and trend.fault == Fault.DRIFT:
                start = int(outline.excerpt.in_record(drift_spans(outline, trend)[:, 0])[0])
                drifts[row] = {Fault.DRIFT: ((start, shot.span[1]),)}
    return drifts
