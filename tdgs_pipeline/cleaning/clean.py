"""One shot to one result."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.intervals import affected_bins, sample_spans
from tdgs_pipeline.core.errors import TdgsWarning
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.io.memory import as_shot
from tdgs_pipeline.judging import support
from tdgs_pipeline.similarity.compare import Comparison, compare
from tdgs_pipeline.similarity.device import resolve_device
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.habits import Habits, habits_for
from tdgs_pipeline.similarity.model import Model, as_model
from tdgs_pipeline.similarity.survey import Survey, survey

FEWEST_CHANNELS, FEWEST_SAMPLES = 3, 16
_AGREEMENT = 0.5
_CONFIDENT_KIND = 0.25
_KINDS = tuple(Fault)


@torch.inference_mode()
def clean(
    signals: Any,
    model: Model | Path | str | None = None,
    *,
    rule: str | None = None,
    degree: float | None = None,
    device: str = "auto",
) -> Result:
    """Judge every channel of one shot.

    Parameters
    ----------
    signals
        A (channel, time) array or tensor in any unit, an `xarray.DataArray`, or a `Shot`. It is never changed.
        Values that are not finite count as absent.
    model
        A model or its file; by default the bundled one.
    rule, degree
        `absolute` or `threshold`, and the latter's degree, in place of the model's own.
    device
        `auto`, `cpu` or `cuda`.
    """
    shot, model, where = as_shot(signals), as_model(model), resolve_device(device)
    point = model.operating_point.overridden(rule, degree)
    count = len(shot.channels)
    verdicts = np.full(count, Verdict.UNJUDGED, dtype=object)
    similarity = np.full((count, count), np.nan, dtype=np.float32)
    scores = np.full(count, np.nan)
    found: dict[int, tuple[Fault, list[tuple[int, int]]]] = {}

    if shot.span[1] - shot.span[0] >= FEWEST_SAMPLES:
        seen = survey(shot, where)
        usable = np.flatnonzero(~seen.missing)
        comparison = None
        if len(usable) >= FEWEST_CHANNELS and len(seen.varying) >= 2:
            evidence = Evidence.of(seen, shot.channels)
            comparison = compare(model.classifier_on(where), evidence, _habits(shot, model))
        if comparison is not None and _agree(comparison):
            _fill_pairs(similarity, seen, comparison)
            backing = support(similarity, point.degree)
            scores = 1 - backing
            verdicts[backing >= point.cut], verdicts[backing < point.cut] = Verdict.CORRECT, Verdict.INCORRECT
        elif comparison is not None and seen.constant.sum() < len(seen.varying):
            # Even without plasma a working channel shows noise, as most of the others here do.
            verdicts[seen.constant], scores[seen.constant] = Verdict.INCORRECT, 1
        verdicts[seen.missing] = Verdict.MISSING
        found = _explain(np.flatnonzero(verdicts == Verdict.INCORRECT), shot, seen, comparison)

    spans = tuple(tuple(found[row][1]) if row in found else () for row in range(count))
    return Result(
        channels=shot.channels,
        verdicts=tuple(verdicts),
        scores=scores,
        similarity=similarity,
        faults=tuple(found[row][0] if row in found else None for row in range(count)),
        spans=spans,
        intervals=tuple(tuple((shot.time_at(first), shot.time_at(stop - 1)) for first, stop in own) for own in spans),
        operating_point=point,
        model=model.fingerprint,
        shot=shot.id,
        array=shot.array,
        file=shot.file,
        source=shot,
    )


def _habits(shot: Shot, model: Model) -> Habits | None:
    habits = habits_for(shot, model.habits)
    if model.habits and habits is None:
        known = " and ".join(f"{each.array or 'an array'} ({each.channels[0]}, ...)" for each in model.habits[:3])
        warnings.warn(
            f"The model was trained on {known}, but is given another array: {shot.array or 'one'} with channels "
            f"{shot.channels[0]}, ... What it learned of those channels is not used.",
            TdgsWarning,
            stacklevel=4,
        )
    return habits


def _agree(comparison: Comparison) -> bool:
    return comparison.has_signal and bool(np.triu(comparison.similarity, 1).max() >= _AGREEMENT)


def _fill_pairs(similarity: NDArray[np.float32], seen: Survey, comparison: Comparison) -> None:
    """A channel that is constant or has a gap is similar to none."""
    usable, gapped = np.flatnonzero(~seen.missing), seen.gaps.any(1)
    similarity[np.ix_(usable, usable)] = 0
    whole = ~gapped[seen.varying]
    similarity[np.ix_(seen.varying, seen.varying)] = comparison.similarity * (whole & whole[:, None])
    similarity[usable, usable] = 1


def _explain(
    rows: NDArray[np.intp], shot: Shot, seen: Survey, comparison: Comparison | None
) -> dict[int, tuple[Fault, list[tuple[int, int]]]]:
    """The kind and the sample spans of the fault in each of the incorrect `rows`."""
    everywhere = np.ones(seen.gaps.shape[1], dtype=bool)
    found = {int(row): (Fault.DEAD if seen.constant[row] else Fault.UNKNOWN, everywhere) for row in rows}
    varying = rows[~seen.constant[rows]]
    if comparison and comparison.diagnose and len(varying):
        places = np.searchsorted(seen.varying, varying)
        kind_logits, bin_logits = comparison.diagnose(places)
        chances, logits = kind_logits.softmax(1).numpy(force=True), bin_logits.numpy(force=True)
        # Gaps are a matter of fact, which the survey has settled.
        chances[:, _KINDS.index(Fault.GAP)] = 0
        for row, chance, own_logits in zip(varying.tolist(), chances, logits, strict=True):
            kind = _KINDS[chance.argmax()] if chance.max() >= _CONFIDENT_KIND else Fault.UNKNOWN
            found[row] = kind, affected_bins(kind, own_logits)
    if comparison:
        for row in varying[seen.gaps[varying].any(1)].tolist():
            place = np.searchsorted(seen.varying, row)
            otherwise_sound = np.delete(comparison.similarity[place], place).max() >= _AGREEMENT
            found[row] = (
                (Fault.GAP, seen.gaps[row]) if otherwise_sound else (found[row][0], found[row][1] | seen.gaps[row])
            )
    return {row: (kind, sample_spans(bins, seen.digest.bounds, shot.span)) for row, (kind, bins) in found.items()}
