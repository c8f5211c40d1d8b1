"""A user's shots, made ready to learn from: sampled, in order, split, and with the labels that can be trusted."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.cleaning.clean import examine, judge
from tdgs_pipeline.core.errors import InputError, TdgsWarning
from tdgs_pipeline.core.excerpt import tiles
from tdgs_pipeline.core.labels import CORRECT, INCORRECT, UNKNOWN
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.shot import Shot
from tdgs_pipeline.evaluation.inputs import LabelledArray, LabelledInputs
from tdgs_pipeline.evaluation.tally import discharge
from tdgs_pipeline.evaluation.trials import Trial, with_history
from tdgs_pipeline.history.place import shot_order
from tdgs_pipeline.similarity.habits import kinship
from tdgs_pipeline.similarity.model import Model
from tdgs_pipeline.similarity.survey import Survey

_EXCERPT_SAMPLES = 4096
# Scores. Odd but healthy channels must stay among the correct ones, or training would turn against them.
_USUALLY_CORRECT, _CORRECT_TODAY, _SURELY_INCORRECT = 0.25, 0.8, 0.99


@dataclass(frozen=True, eq=False)
class PreparedArray:
    """One array of one shot, small enough to keep in memory.

    Attributes
    ----------
    origin
        Its names and the user's labels. Its file is closed.
    excerpt
        Evenly spaced samples, to plant faults in. A fault may hide between them, but never in `survey`.
    labels
        The user's where given, and else the starting model's verdicts where it is sure.
    """

    origin: LabelledArray
    fingerprint: str
    discharge: Hashable
    excerpt: Shot
    thinned: bool
    survey: Survey
    labels: NDArray[np.int8]

    @property
    def shot(self) -> Shot:
        return self.origin.shot

    @property
    def labelled(self) -> bool:
        return bool((self.origin.labels.incorrect != UNKNOWN).any())


def prepare(inputs: LabelledInputs, most: int, model: Model) -> list[PreparedArray]:
    """At most `most` of the arrays, the earliest first, leaving out those with nothing to judge."""
    sampled = _sampled((array for array, _ in inputs.map(lambda shot: None)), most)
    scanned = list(inputs.revisit(sampled, partial(_scanned, model)))
    usable = list(filter(None, scanned))
    if len(usable) < len(scanned):
        arrays = f"{len(scanned) - len(usable):,} of {len(scanned):,} arrays"
        warnings.warn(f"Left out {arrays}, in which no channel is judged correct.", TdgsWarning, stacklevel=2)
    if not usable:
        raise InputError("There is nothing to train on: no shot was found that could be read and judged.")
    usable.sort(key=lambda pair: shot_order(pair[0].shot.id, pair[0].shot.file, pair[0].shot.array))
    # A weak, lasting fault shows only in the history, and must not be learned as normal.
    trials = with_history((Trial([result], array.origin.labels) for array, result in usable), 1)
    scores = [np.nan_to_num(trial.results[0].scores, nan=1.0) for trial in trials]
    return list(_with_trusted_labels([array for array, _ in usable], scores))


def by_instrument(arrays: Iterable[PreparedArray]) -> list[list[PreparedArray]]:
    """Groups of arrays that have the same channels, or nearly so."""
    groups: list[list[PreparedArray]] = []
    for array in arrays:
        for group in groups:
            if kinship(group[0].shot.array, group[0].shot.channels, array.shot):
                group.append(array)
                break
        else:
            groups.append([array])
    return groups


def held_out_arrays(arrays: Sequence[PreparedArray], share: float) -> list[PreparedArray]:
    """The arrays of each instrument's latest shots, labelled and unlabelled alike. One shot is always left over."""
    with_labels = [array.discharge for array in arrays if array.labelled]
    held = set((with_labels or [arrays[-1].discharge])[-1:])
    for group in by_instrument(arrays):
        for labelled in (True, False):
            shots = list(dict.fromkeys(array.discharge for array in group if array.labelled == labelled))
            held.update(shots[len(shots) - round(share * len(shots)) :])
    if held == {array.discharge for array in arrays}:
        held.remove(arrays[0].discharge)
    return [array for array in arrays if array.discharge in held]


def _sampled(arrays: Iterable[LabelledArray], most: int) -> list[LabelledArray]:
    """Of a stream of unknown length. Labelled arrays are scarce, so they are sampled apart.

    By lot, since every second array of an archive may be the same diagnostic.
    """
    rng = np.random.default_rng(0)
    labelled: dict[float, tuple[int, LabelledArray]] = {}
    unlabelled: dict[float, tuple[int, LabelledArray]] = {}
    for position, array in enumerate(arrays):
        (labelled if (array.labels.incorrect != UNKNOWN).any() else unlabelled)[rng.random()] = position, array
        if len(labelled) + len(unlabelled) > most:
            lots = max(unlabelled, labelled, key=len)
            del lots[max(lots)]
    return [array for _, array in sorted([*labelled.values(), *unlabelled.values()])]


def _scanned(model: Model, origin: LabelledArray, shot: Shot) -> tuple[PreparedArray, Result] | None:
    """With the user's labels alone. None if the model finds no correct channel."""
    survey = examine(shot, "cpu")
    [result] = judge(shot, survey, [model], device="cpu")
    if survey is None or not result.good:
        return None
    excerpt, stride = _excerpt(shot.without_skipped())
    identity = shot.fingerprint(), discharge(shot.file, shot.id)
    array = PreparedArray(origin, *identity, excerpt, stride > 1, survey, origin.labels.incorrect)
    return array, replace(result, source=None)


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


def _with_trusted_labels(arrays: list[PreparedArray], scores: list[NDArray[np.float64]]) -> Iterator[PreparedArray]:
    """Unlabelled shots hold real faults. A channel that is often suspect is not taken as normal on its good days."""
    instrument = {array: number for number, group in enumerate(by_instrument(arrays)) for array in group}
    record: dict[tuple[int, str], list[float]] = defaultdict(list)
    for array, today in zip(arrays, scores, strict=True):
        known = np.where(array.labels == UNKNOWN, today, array.labels)
        for name, score in zip(array.shot.channels, known, strict=True):
            record[instrument[array], name].append(score)
    medians = {key: np.median(values) for key, values in record.items()}
    for array, today in zip(arrays, scores, strict=True):
        usual = np.array([medians[instrument[array], name] for name in array.shot.channels])
        correct = (usual < _USUALLY_CORRECT) & (today < _CORRECT_TODAY)
        guess = np.select([today > _SURELY_INCORRECT, correct], [INCORRECT, CORRECT], UNKNOWN)
        labels = np.where(array.labels == UNKNOWN, guess, array.labels).astype(np.int8)
        labels[list(array.shot.skipped)] = UNKNOWN
        yield replace(array, labels=labels)
