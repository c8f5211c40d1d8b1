"""What can be said of a channel."""

from enum import StrEnum


class Verdict(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    MISSING = "missing"
    UNJUDGED = "unjudged"


class Fault(StrEnum):
    """The kinds of fault. Files hold them by name."""

    JUMP = "jump"
    DEAD = "dead"
    STUCK = "stuck"
    DROPOUT = "dropout"
    CLIP = "clip"
    SPIKES = "spikes"
    NOISE = "noise"
    DRIFT = "drift"
    PICKUP = "pickup"
    GAIN = "gain"
    FOREIGN = "foreign"
    COARSE = "coarse"
    GAP = "gap"
    UNKNOWN = "unknown"
    POLARITY = "polarity"
    SWAPPED = "swapped"
    DUPLICATE = "duplicate"
    DELAY = "delay"
    SLOW = "slow"
