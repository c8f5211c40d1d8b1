"""A user's shots, made ready to learn from: sampled, split by shot, and with the labels that can be trusted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.clean import clean
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, LabelledShot
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.tiles import tiles
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.evaluation.trials import OnError
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.similarity.survey import Survey, survey

_EXCERPT_SAMPLES = 4096
# Scores between these say too little to learn from.
_SURELY_CORRECT, _SURELY_INCORRECT = 0.35, 0.97


@dataclass(frozen=True)
class OwnShot:
    """One array, small enough to keep in memory.

    Attributes
    ----------
    excerpt
        Evenly spaced samples, to plant faults in. A fault may hide between them, but never in `survey`.
    labels
        The user's where given, and else the starting model's where it is sure.
    """

    excerpt: Shot
    thinned: bool
    survey: Survey
    labels: NDArray[np.int8]


@dataclass(frozen=True)
class Member:
    given: LabelledShot
    own: OwnShot

    @property
    def labelled(self) -> bool:
        return bool((self.given.labels.incorrect != UNKNOWN).any())


def prepare(shots: Iterable[LabelledShot], most: int, model: Model, device: str, on_error: OnError) -> list[Member]:
    """At most `most` of the arrays, leaving out those with nothing to judge."""
    members, scores = [], []
    for given in _evenly_sampled(shots, most):
        try:
            result = clean(given.shot, model, device=device)
            if result.having(Verdict.UNJUDGED).any() or not result.good:
                continue
            excerpt, stride = _excerpt(given.shot)
            seen = survey(given.shot, torch.device("cpu"))
        except InputError as error:
            if on_error is None:
                raise
            on_error(error)
            continue
        members.append(Member(given, OwnShot(excerpt, stride > 1, seen, given.labels.incorrect)))
        scores.append(np.nan_to_num(result.scores, nan=1.0))
    if not members:
        raise InputError("There is nothing to train on: no shot was found that could be read and judged.")
    return _with_trusted_labels(members, scores)


def split(members: Sequence[Member], share: float, rng: Generator) -> tuple[list[Member], list[Member]]:
    """Training and held-out arrays. The arrays of one shot stay together, and both sides get labelled shots."""
    by_shot: dict[object, list[Member]] = defaultdict(list)
    for position, member in enumerate(members):
        by_shot[member.given.shot.id or position].append(member)
    shots = list(by_shot.values())
    held: set[int] = set()
    for labelled in (True, False):
        alike = [number for number, shot in enumerate(shots) if any(each.labelled for each in shot) == labelled]
        count = max(round(share * len(alike)), not held)
        held.update(rng.permutation(alike)[: min(count, len(shots) - len(held) - 1)].tolist())
    return (
        [member for number, shot in enumerate(shots) if number not in held for member in shot],
        [member for number in sorted(held) for member in shots[number]],
    )


def _evenly_sampled(shots: Iterable[LabelledShot], most: int) -> list[LabelledShot]:
    """Of a stream of unknown length, holding few files open. Labelled shots are scarce, so they are sampled apart."""
    kept: dict[bool, list[LabelledShot]] = {True: [], False: []}
    stride, seen = {True: 1, False: 1}, {True: 0, False: 0}
    for shot in shots:
        labelled = bool((shot.labels.incorrect != UNKNOWN).any())
        if seen[labelled] % stride[labelled] == 0:
            kept[labelled].append(shot)
        seen[labelled] += 1
        if len(kept[True]) + len(kept[False]) > most:
            larger = len(kept[True]) > len(kept[False])
            kept[larger], stride[larger] = kept[larger][::2], 2 * stride[larger]
    return kept[True] + kept[False]


def _excerpt(shot: Shot) -> tuple[Shot, int]:
    start, stop = shot.span
    stride = -(-(stop - start) // _EXCERPT_SAMPLES)
    values = np.empty((len(shot.channels), len(range(start, stop, stride))))
    for rows, columns in tiles(shot.samples, shot.span):
        first = -(-(columns.start - start) // stride)
        block = shot.read(rows, columns)[:, start + first * stride - columns.start :: stride]
        values[rows, first : first + block.shape[1]] = block
    values[~np.isfinite(values)] = np.nan
    # Float32 halves the memory, and a power of two scales without rounding.
    values = np.ldexp(values, -np.frexp(np.nanmedian(np.abs(values[values != 0])))[1]).clip(-1e30, 1e30)
    return replace(Shot.from_array(values.astype(np.float32), channels=shot.channels), array=shot.array), stride


def _with_trusted_labels(members: list[Member], scores: list[NDArray[np.float64]]) -> list[Member]:
    """Unlabelled shots hold real faults. A channel that is often suspect is not taken as normal on its good days."""
    history: dict[tuple[int, str], list[float]] = defaultdict(list)
    for member, own_scores in zip(members, scores, strict=True):
        given = member.own.labels
        for name, score in zip(member.given.shot.channels, np.where(given == UNKNOWN, own_scores, given), strict=True):
            history[len(given), name].append(score)
    usual = {key: np.median(values) for key, values in history.items()}
    trusted = []
    for member, own_scores in zip(members, scores, strict=True):
        suspicion = np.maximum(own_scores, [usual[len(own_scores), name] for name in member.given.shot.channels])
        guess = np.select([own_scores > _SURELY_INCORRECT, suspicion < _SURELY_CORRECT], [INCORRECT, CORRECT], UNKNOWN)
        labels = np.where(member.own.labels == UNKNOWN, guess, member.own.labels).astype(np.int8)
        trusted.append(replace(member, own=replace(member.own, labels=labels)))
    return trusted
