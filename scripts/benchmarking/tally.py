"""Counts of a detector's errors over many shots."""

from dataclasses import dataclass

import numpy as np

from tdgs_pipeline.core.labels import CORRECT, INCORRECT
from tdgs_pipeline.core.result import Result
from tdgs_pipeline.core.verdict import Verdict


@dataclass
class Tally:
    """Channels with unknown labels are left out. A shot that got no answer counts as having nothing flagged."""

    shots: int = 0
    unanswered: int = 0
    correct: int = 0
    incorrect: int = 0
    false_alarms: int = 0
    misses: int = 0

    def add(self, truth: np.ndarray, flagged: np.ndarray, answered: bool = True) -> None:
        self.shots += 1
        self.unanswered += not answered
        self.correct += np.count_nonzero(truth == CORRECT)
        self.incorrect += np.count_nonzero(truth == INCORRECT)
        self.false_alarms += np.count_nonzero(flagged[truth == CORRECT])
        self.misses += np.count_nonzero(~flagged[truth == INCORRECT])

    def add_result(self, truth: np.ndarray, result: Result) -> None:
        self.add(truth, result.flagged, answered=Verdict.UNJUDGED not in result.verdicts)

    @property
    def errors(self) -> int:
        return self.false_alarms + self.misses

    def cells(self) -> dict[str, object]:
        return {
            "Errors": self.errors,
            "False alarms": share(self.false_alarms, self.correct),
            "Misses": share(self.misses, self.incorrect),
            "Shots unjudged": f"{self.unanswered} of {self.shots}",
        }


def share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.2%})" if total else "-"
