"""A user's shots, made ready to learn from: sampled, split by shot, and with the labels that can be trusted."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.clean import clean
from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN, LabelledShot
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.core.tiles import tiles
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.evaluation.tally import discharge
from tdgs_pipeline.evaluation.trials import OnError
from tdgs_pipeline.similarity.habits import kinship
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.similarity.survey import Survey, survey

_EXCERPT_SAMPLES = 4096
# Scores. Odd but healthy channels must stay among the correct ones, or training would turn against them.
_USUALLY_CORRECT, _CORRECT_TODAY, _SURELY_INCORRECT = 0.25, 0.8, 0.99


@dataclass(frozen=True, eq=False)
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
        return _has_labels(self.given)


def prepare(shots: Iterable[LabelledShot], most: int, model: Model, device: str, on_error: OnError) -> list[Member]:
    """At most `most` of the arrays, leaving out those with nothing to judge."""
    members, scores, unjudged = [], [], 0
    for given in _sampled(shots, most):
        try:
            result = clean(given.shot, model, device=device)
            if result.having(Verdict.UNJUDGED).any() or not result.good:
                unjudged += 1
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
    if unjudged:
        arrays = f"{unjudged:,} of {unjudged + len(members):,} arrays"
        warnings.warn(f"Left out {arrays}, in which no channel is judged correct.", TdgsWarning, stacklevel=2)
    if not members:
        raise InputError("There is nothing to train on: no shot was found that could be read and judged.")
    return _with_trusted_labels(members, scores)


def by_shot(members: Iterable[Member]) -> list[list[Member]]:
    """The arrays of each discharge."""
    shots: dict[Hashable, list[Member]] = defaultdict(list)
    for member in members:
        shots[discharge(member.given.shot.file, member.given.shot.id)].append(member)
    return list(shots.values())


def by_array(shots: Iterable[OwnShot]) -> list[list[OwnShot]]:
    """The shots of each distinct array."""
    arrays: list[list[OwnShot]] = []
    for shot in shots:
        for members in arrays:
            if kinship(members[0].excerpt.array, members[0].excerpt.channels, shot.excerpt):
                members.append(shot)
                break
        else:
            arrays.append([shot])
    return arrays


def split(members: Sequence[Member], share: float, rng: Generator) -> tuple[list[Member], list[Member]]:
    """Training and held-out arrays. The arrays of one shot stay together, and both sides get labelled shots."""
    shots = by_shot(members)
    held: set[int] = set()
    for labelled in (True, False):
        alike = [number for number, shot in enumerate(shots) if any(each.labelled for each in shot) == labelled]
        count = max(round(share * len(alike)), not held)
        held.update(rng.permutation(alike)[: min(count, len(shots) - len(held) - 1)].tolist())
    return (
        [member for number, shot in enumerate(shots) if number not in held for member in shot],
        [member for number in sorted(held) for member in shots[number]],
    )


def _has_labels(shot: LabelledShot) -> bool:
    return bool((shot.labels.incorrect != UNKNOWN).any())


def _sampled(shots: Iterable[LabelledShot], most: int) -> list[LabelledShot]:
    """Of a stream of unknown length, holding few files open. Labelled shots are scarce, so they are sampled apart.

    By lot, since every second array of an archive may be the same diagnostic.
    """
    rng = np.random.default_rng(0)
    labelled: dict[LabelledShot, float] = {}
    unlabelled: dict[LabelledShot, float] = {}
    for shot in shots:
        (labelled if _has_labels(shot) else unlabelled)[shot] = rng.random()
        if len(labelled) + len(unlabelled) > most:
            lots = max(unlabelled, labelled, key=len)
            del lots[max(lots, key=lots.__getitem__)]
    return [*labelled, *unlabelled]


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
    array_of = {own: number for number, alike in enumerate(by_array(each.own for each in members)) for own in alike}
    history: dict[tuple[int, str], list[float]] = defaultdict(list)
    for member, own_scores in zip(members, scores, strict=True):
        given = member.own.labels
        for name, score in zip(member.given.shot.channels, np.where(given == UNKNOWN, own_scores, given), strict=True):
            history[array_of[member.own], name].append(score)
    usual = {key: np.median(values) for key, values in history.items()}
    trusted = []
    for member, own_scores in zip(members, scores, strict=True):
        usual_scores = np.array([usual[array_of[member.own], name] for name in member.given.shot.channels])
        correct = (usual_scores < _USUALLY_CORRECT) & (own_scores < _CORRECT_TODAY)
        guess = np.select([own_scores > _SURELY_INCORRECT, correct], [INCORRECT, CORRECT], UNKNOWN)
        labels = np.where(member.own.labels == UNKNOWN, guess, member.own.labels).astype(np.int8)
        trusted.append(replace(member, own=replace(member.own, labels=labels)))
    return trusted
