"""Results built by hand, so that no test of the evaluation hangs on a model."""

import numpy as np

from tdgs_pipeline.core.labels import Labels
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.settings import OperatingPoint
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.evaluation.assessment import Assessment
from tdgs_pipeline.evaluation.tally import tally
from tdgs_pipeline.judging import support


def judged(similarity, truth, point=None, unpaired=None, **fields):
    """A (Result, Labels) pair. `unpaired` maps the channels that take no part in pairs to their verdicts."""
    point, unpaired = point or OperatingPoint(), unpaired or {}
    similarity = np.array(similarity, dtype=np.float32)
    np.fill_diagonal(similarity, 1)
    similarity[list(unpaired)] = similarity[:, list(unpaired)] = np.nan
    supports = support(similarity, point.degree)
    verdicts = [Verdict.INCORRECT if value < point.cut else Verdict.CORRECT for value in supports]
    count = len(truth)
    result = Result(
        channels=tuple(map(str, range(count))),
        verdicts=tuple(unpaired.get(index, verdict) for index, verdict in enumerate(verdicts)),
        scores=1 - supports,
        similarity=similarity,
        operating_point=point,
        **fields,
    )
    return result, Labels(np.array(truth, dtype=np.int8))


def by_health(health, truth, **options):
    """Each pair is as probable as its weaker channel, so each channel's errors are all or nothing."""
    return judged(np.minimum.outer(health, health), truth, **options)


def symmetric(values):
    upper = np.triu(values, 1)
    return upper + upper.T


def noisy_campaign(seed, shots, separation=2.5):
    """Shots of several sizes, where the health of correct and incorrect channels overlaps."""
    rng = np.random.default_rng(seed)
    campaign = []
    for _ in range(shots):
        truth = rng.random(rng.integers(8, 40)) < 0.15
        logits = rng.normal(np.where(truth, -separation, separation), 2)
        pairs = np.minimum.outer(logits, logits) + symmetric(rng.normal(0, 0.5, (len(truth), len(truth))))
        campaign.append(judged(1 / (1 + np.exp(-pairs)), truth))
    return campaign


def tallied(campaign):
    return [tally(*shot) for shot in campaign]


def lasting_campaign(seed, shots, channels=40):
    """Faults that last five shots on average, each as hard to see throughout, and shots that are hard as a whole."""
    rng = np.random.default_rng(seed)
    faulty, bias = rng.random(channels) < 0.12, rng.normal(0, 1.5, channels)
    campaign = []
    for shot in range(shots):
        changing = rng.random(channels) < np.where(faulty, 0.2, 0.03)
        faulty, bias = faulty ^ changing, np.where(changing, rng.normal(0, 1.5, channels), bias)
        logits = np.where(faulty, -2.5, 4 + rng.normal(0, 0.7)) + bias + rng.normal(0, 0.8, channels)
        campaign.append(by_health(1 / (1 + np.exp(-logits)), faulty, shot=str(1000 + shot)))
    return campaign


def assess(judged, model=""):
    assessment = Assessment()
    for result, labels in judged:
        assessment.add(result, labels)
    return assessment.finish(model)
