"""Changing a result for what earlier shots or a list say, and changing it back."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.findings import Finding
from tdgs_pipeline.core.labels import CORRECT, UNKNOWN, Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.judging import capped, support
from tdgs_pipeline.outputs.results import typed

# Entries of the signature that hold what a revision replaced.
_ALONE, _ALONE_PAIRS = "alone", "alone_pairs"


class Suspicion(NamedTuple):
    """The chance that a channel has a fault throughout a shot."""

    chance: float
    fault: Fault
    partner: int | None = None
    factor: float | None = None


def suspected(result: Result, suspicions: Mapping[int, Suspicion]) -> Result:
    """The suspicions lower the pair probabilities, and the judging rule then decides."""
    if not suspicions:
        return result
    similarity = capped(result.similarity, {row: 1 - each.chance for row, each in suspicions.items()})
    backing, cut = support(similarity, result.operating_point.degree), result.operating_point.cut
    verdicts, findings, basis = list(result.verdicts), list(result.findings), list(result.basis)
    for row in np.flatnonzero(backing < cut).tolist():
        suspicion = suspicions.get(row, Suspicion(0, Fault.UNKNOWN))
        if verdicts[row] == Verdict.CORRECT:
            verdicts[row], basis[row] = Verdict.INCORRECT, "history"
        elif 1 - suspicion.chance >= cut:
            continue
        findings[row] = _throughout(result, row, suspicion)
    return replace(
        result,
        verdicts=tuple(verdicts),
        scores=np.fmax(result.scores, 1 - backing),
        similarity=similarity,
        findings=tuple(findings),
        basis=tuple(basis),
    )


def obeying(result: Result, listed: Labels | None) -> Result:
    """Listed channels leave the pairs, so that no operating point overrules the list. Missing ones stay missing."""
    if listed is None:
        return result
    rows = np.flatnonzero((listed.incorrect != UNKNOWN) & ~result.having(Verdict.MISSING))
    if not len(rows):
        return result
    verdicts, findings, basis = list(result.verdicts), list(result.findings), list(result.basis)
    for row in rows.tolist():
        basis[row] = "list"
        if listed.incorrect[row] == CORRECT:
            verdicts[row], findings[row] = Verdict.CORRECT, ()
        else:
            fault = (listed.faults and listed.faults[row]) or result.faults[row] or Fault.UNKNOWN
            verdicts[row], findings[row] = Verdict.INCORRECT, _throughout(result, row, Suspicion(1, fault))
    scores, similarity = result.scores.copy(), result.similarity.copy()
    scores[rows] = listed.incorrect[rows] != CORRECT
    similarity[rows] = similarity[:, rows] = np.nan
    return replace(
        result,
        verdicts=tuple(verdicts),
        scores=scores,
        similarity=similarity,
        findings=tuple(findings),
        basis=tuple(basis),
    )


def reversible(revised: Result, original: Result, suspects: Iterable[int] = ()) -> Result:
    """The revised result, carrying what `alone` needs."""
    if revised is original:
        return revised
    changed = set(np.flatnonzero(revised.scores > original.scores).tolist()) | set(suspects)
    rows = sorted(changed | {row for row, basis in enumerate(revised.basis) if basis != "shot"})
    replaced = [
        (row, original.verdicts[row], float(original.scores[row]), list(map(vars, original.findings[row])))
        for row in rows
    ]
    kept: dict[str, NDArray[Any]] = {
        _ALONE: np.frombuffer(json.dumps(replaced).encode(), np.uint8),
        _ALONE_PAIRS: original.similarity[rows],
    }
    return replace(revised, signature=(original.signature or {}) | kept)


def alone(result: Result) -> Result:
    """The result as its own shot gave it, before any revision."""
    signature = dict(result.signature or {})
    if _ALONE not in signature:
        return replace(result, events=()) if result.events else result
    verdicts, findings = list(result.verdicts), list(result.findings)
    scores, similarity = result.scores.copy(), result.similarity.copy()
    replaced = json.loads(signature.pop(_ALONE).tobytes())
    for (row, verdict, score, found), pairs in zip(replaced, signature.pop(_ALONE_PAIRS), strict=True):
        verdicts[row], scores[row] = verdict, score
        similarity[row] = similarity[:, row] = pairs
        findings[row] = tuple(Finding(**typed(fields)) for fields in found)
    return replace(
        result,
        verdicts=tuple(verdicts),
        scores=scores,
        similarity=similarity,
        findings=tuple(findings),
        basis=(),
        events=(),
        signature=signature or None,
    )


def _throughout(result: Result, row: int, suspicion: Suspicion) -> tuple[Finding, ...]:
    """A finding over all that was judged, followed by the channel's findings of other kinds."""
    _, fault, partner, factor = suspicion
    others = [finding for finding in result.findings[row] if finding.fault not in (fault, Fault.UNKNOWN)]
    if partner is None:
        partner = next((finding.partner for finding in result.findings[row] if finding.fault == fault), None)
    # A result of format 1 holds no clock, so its time counts samples.
    interval = result.extent_s or (float(result.span[0]), float(result.span[1] - 1))
    return Finding(fault, (result.span,), (interval,), partner, factor=factor), *others
