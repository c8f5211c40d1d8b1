"""One shot to one result."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.explain import explain
from tdgs_pipeline.cleaning.intervals import sample_spans
from tdgs_pipeline.cleaning.precision import full_precision
from tdgs_pipeline.core.errors import TdgsWarning
from tdgs_pipeline.core.findings import Finding
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.judging import support
from tdgs_pipeline.reading.memory import as_shot
from tdgs_pipeline.similarity.compare import Comparison, compare
from tdgs_pipeline.similarity.device import resolve_device
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.habits import Habits, habits_for
from tdgs_pipeline.similarity.model import Model, as_model
from tdgs_pipeline.similarity.survey import Survey, survey

FEWEST_CHANNELS, FEWEST_SAMPLES = 3, 16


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
    return clean_with_each(as_shot(signals), [as_model(model)], rule=rule, degree=degree, device=device)[0]


@torch.inference_mode()
def clean_with_each(
    shot: Shot, models: Sequence[Model], *, rule: str | None = None, degree: float | None = None, device: str = "auto"
) -> list[Result]:
    """`clean` with several models, which share one pass over the samples."""
    where = resolve_device(device)
    points = {model: model.operating_point.overridden(rule, degree) for model in models}
    samples = shot.span[1] - shot.span[0]
    with full_precision(where):
        seen = survey(shot, where) if samples > 1 else None
        if seen is None or samples < FEWEST_SAMPLES or (~seen.missing).sum() < FEWEST_CHANNELS or len(seen.varying) < 2:
            return [_result(shot, seen, None, model, points[model]) for model in models]
        evidence = Evidence.of(seen, shot.channels)
        comparisons = (compare(model.classifier_on(where), evidence, _habits(shot, model)) for model in models)
        return [_result(shot, seen, own, model, points[model]) for model, own in zip(models, comparisons, strict=True)]


def _result(
    shot: Shot, seen: Survey | None, comparison: Comparison | None, model: Model, point: OperatingPoint
) -> Result:
    count = len(shot.channels)
    verdicts = np.full(count, Verdict.UNJUDGED, dtype=object)
    similarity, scores = np.full((count, count), np.nan, dtype=np.float32), np.full(count, np.nan)
    findings: list[tuple[Finding, ...]] = [()] * count
    if seen:
        verdicts[seen.missing] = Verdict.MISSING
    if seen and comparison:
        if comparison.finds_agreement:
            _fill_pairs(similarity, seen, comparison)
            backing = support(similarity, point.degree)
            scores = 1 - backing
            verdicts[backing >= point.cut], verdicts[backing < point.cut] = Verdict.CORRECT, Verdict.INCORRECT
        elif seen.constant.sum() < len(seen.varying):
            # Even without plasma a working channel shows noise, as most of the others here do.
            verdicts[seen.constant], scores[seen.constant] = Verdict.INCORRECT, 1
        for row, (fault, bins) in explain(np.flatnonzero(verdicts == Verdict.INCORRECT), seen, comparison).items():
            findings[row] = (Finding.on(shot, fault, sample_spans(bins, seen.digest.bounds, shot.span)),)
    return Result(
        channels=shot.channels,
        verdicts=tuple(verdicts),
        scores=scores,
        similarity=similarity,
        findings=tuple(findings),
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
            stacklevel=2,
        )
    return habits


def _fill_pairs(similarity: NDArray[np.float32], seen: Survey, comparison: Comparison) -> None:
    """A channel that is constant or has a gap is similar to none."""
    usable, whole = np.flatnonzero(~seen.missing), seen.gaps[seen.varying].sum(1) == 0
    similarity[np.ix_(usable, usable)] = 0
    similarity[np.ix_(seen.varying, seen.varying)] = comparison.similarity * (whole & whole[:, None])
    similarity[usable, usable] = 1
