"""One shot to one result."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tdgs_pipeline.cleaning.drifts import unnoticed_drifts
from tdgs_pipeline.cleaning.second_look import find_faults
from tdgs_pipeline.core.errors import TdgsWarning
from tdgs_pipeline.core.findings import Finding
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.shot import Shot, window_ends
from tdgs_pipeline.core.threads import one_numpy_thread
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.judging import Ruling, reason_not_to_compare, rule_on
from tdgs_pipeline.reading.memory import as_shot
from tdgs_pipeline.similarity.brief import BriefFaults
from tdgs_pipeline.similarity.compare import Comparison, compare
from tdgs_pipeline.similarity.device import full_precision, keep_freed_memory, resolve_device
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.habits import Habits, habits_for
from tdgs_pipeline.similarity.model import Model, as_model
from tdgs_pipeline.similarity.signature import signature_of
from tdgs_pipeline.similarity.survey import Survey, brief_faults, survey


def clean(
    signals: Any,
    model: Model | Path | str | None = None,
    *,
    window: tuple[float | None, float | None] | None = None,
    axis_order: str | None = None,
    rule: str | None = None,
    degree: float | None = None,
    device: str = "auto",
) -> Result:
    """Judge every channel of one shot.

    Parameters
    ----------
    signals
        A (channel, time) array or tensor in any unit, an `xarray.DataArray` or `Dataset`, a `pandas.DataFrame`, or a
        `Shot`. It is never changed. Values that are not finite count as absent.
    model
        A model or its file; by default the bundled one.
    window
        The first and last time to judge, in seconds, or in samples for an array without times. Either may be None.
    axis_order
        `channel-first` or `time-first`, where the array does not say.
    rule, degree
        `absolute` or `threshold`, and the latter's degree, in place of the model's own.
    device
        `auto`, `cpu` or `cuda`.
    """
    shot = as_shot(signals, axis_order)
    if window is not None:
        shot = shot.within(*window_ends(window))
    return clean_with_each(shot, [as_model(model)], rule=rule, degree=degree, device=device)[0]


def clean_with_each(
    shot: Shot, models: Sequence[Model], *, rule: str | None = None, degree: float | None = None, device: str = "auto"
) -> list[Result]:
    """`clean` with several models, which share one pass over the samples."""
    return judge(shot, examine(shot, device), models, rule=rule, degree=degree, device=device)


@torch.inference_mode()
def examine(shot: Shot, device: str = "auto") -> Survey | None:
    """The pass over the samples. None for a shot with a single one."""
    keep_freed_memory()
    where = resolve_device(device)
    with full_precision(where):
        return survey(shot, where) if shot.span[1] - shot.span[0] > 1 else None


@torch.inference_mode()
@one_numpy_thread()
def judge(
    shot: Shot,
    surveyed: Survey | None,
    models: Sequence[Model],
    *,
    rule: str | None = None,
    degree: float | None = None,
    device: str = "auto",
    second_look: bool = True,
) -> list[Result]:
    """Each model's result, from a survey made on that device. Only the `second_look` reads samples."""
    where, results = resolve_device(device), []
    with full_precision(where):
        evidence = None if surveyed is None or reason_not_to_compare(surveyed) else Evidence.of(surveyed, shot.channels)
        signature = signature_of(evidence) if evidence else None
        for model in models:
            point = model.operating_point.overridden(rule, degree)
            comparison = compare(model.classifier_on(where), evidence, _habits(shot, model)) if evidence else None
            ruling, findings = _ruling(shot, surveyed, comparison, point, second_look)
            result = Result(
                channels=shot.channels,
                verdicts=tuple(ruling.verdicts),
                scores=ruling.scores,
                similarity=ruling.similarity,
                findings=findings,
                reason=ruling.reason,
                unexamined=surveyed.unexamined if surveyed else (),
                signature=signature,
                operating_point=point,
                model=model.fingerprint,
                shot=shot.id,
                array=shot.array,
                file=shot.file,
                source=shot,
            )
            results.append(result)
    return results


def _ruling(
    shot: Shot, surveyed: Survey | None, comparison: Comparison | None, point: OperatingPoint, second_look: bool
) -> tuple[Ruling, tuple[tuple[Finding, ...], ...]]:
    ruling = rule_on(len(shot.channels), surveyed, comparison, point)
    if surveyed is None or comparison is None:
        return ruling, ()
    flagged = set(np.flatnonzero(ruling.verdicts == Verdict.INCORRECT).tolist())
    proven: BriefFaults = {}
    if second_look and not ruling.reason:
        proven = brief_faults(shot, surveyed, flagged)
        for row, drift in unnoticed_drifts(shot, surveyed, ruling.scores, ruling.verdicts == Verdict.CORRECT).items():
            proven[row] = drift | proven.get(row, {})
    ruling = ruling.doubting(dict.fromkeys(proven, 0), point)
    findings = find_faults(shot, surveyed, comparison, ruling.verdicts.tolist(), flagged, proven, second_look)
    # It takes two to be swapped. One that the classifier did not notice stands or falls with the other, at any cut.
    unnoticed = {
        row: 1 - float(ruling.scores[faults[0].partner])
        for row, faults in enumerate(findings)
        if faults and ruling.verdicts[row] == Verdict.CORRECT
    }
    return ruling.doubting(unnoticed, point), findings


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
