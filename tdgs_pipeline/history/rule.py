"""One shot of a block of channels: compared with what is remembered, and then remembered in its turn."""

from typing import NamedTuple

import numpy as np

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.history import wiring
from tdgs_pipeline.history.gains import GainSearch
from tdgs_pipeline.history.memory import REMEMBERED_SHOTS, Floats, Mask, Memory, Rows
from tdgs_pipeline.history.odds import DOUBTFUL, LASTING, NOTEWORTHY, chance
from tdgs_pipeline.history.profile import OVER_KIND, Profile, fit_profile, implied_by_others, weights_of
from tdgs_pipeline.history.revision import Suspicion
from tdgs_pipeline.history.standing import find_standing_faults
from tdgs_pipeline.judging import FEWEST_CHANNELS

# The strangeness beyond which a shot has too little in common with the earlier ones to be judged by them.
STRANGE = 0.11
# The model is fitted after every shot while each still adds much, and then after every few.
_YOUNG, _FIT_EVERY = 24, 8
_EXACT_GAIN = 0.1


class Seen(NamedTuple):
    """A shot's signature, and what the shot itself says of each channel.

    Attributes
    ----------
    sound, miswired, wrong_gain
        Correct; or incorrect only by polarity or a swap, or by a gain throughout, which leave the signal intact.
    """

    amplitudes: Floats
    shapes: Floats
    sound: Mask
    miswired: Mask
    wrong_gain: Mask

    def of_rows(self, rows: slice) -> "Seen":
        return Seen(*(part[rows] for part in self))


def advance(memory: Memory, seen: Seen) -> dict[int, Suspicion]:
    """The suspicions that earlier shots raise about this one, which is then remembered. `seen` is overwritten."""
    shots, intact = int(memory.shots[0]), seen.sound | seen.miswired | seen.wrong_gain
    if np.count_nonzero(seen.sound) < FEWEST_CHANNELS:
        return {}
    is_due = shots < _YOUNG or shots % _FIT_EVERY == 0
    if is_due:
        levels = seen.amplitudes @ weights_of(seen.amplitudes[intact])
        if find_standing_faults(memory, levels, seen.shapes, seen.sound, seen.wrong_gain):
            _fit(memory)
    known = memory.sound_shots > 0
    profile = Profile(memory, seen.amplitudes, (seen.sound | seen.miswired) & known)
    if np.count_nonzero(seen.sound & known) < FEWEST_CHANNELS:
        if np.count_nonzero(known) < len(memory) / 2 or np.count_nonzero(known) < FEWEST_CHANNELS:
            _begin(memory, seen)
        return {}

    swap_odds = _review_swaps(profile, seen.shapes)
    gains = GainSearch(profile, seen.wrong_gain & known)
    gains.review()
    gain_error = _find_new_faults(profile, seen.shapes, gains, swap_odds)
    gains.measure_suspects()
    witnesses = profile.compared & seen.sound
    expected = wiring.expected_shapes(memory, seen.shapes, witnesses)
    agreement = (expected * seen.shapes).sum(1) * profile.compared
    polarity_odds = wiring.polarity_odds(memory, agreement, gain_error, witnesses)
    memory.reversed[profile.compared] = polarity_odds[profile.compared] > 0

    odds = np.maximum(np.maximum(swap_odds, polarity_odds), gains.odds)
    suspicions = {}
    for row in np.flatnonzero(odds > NOTEWORTHY).tolist():
        is_exact = memory.log_gain[row] and gains.scatter[row] < _EXACT_GAIN and memory.sound_shots[row] > 1
        factor = float(np.exp(memory.log_gain[row])) if is_exact else None
        if swap_odds[row] > 0:
            suspicions[row] = Suspicion(chance(odds[row]), Fault.SWAPPED, row + int(memory.swapped_with[row]))
        else:
            fault = Fault.POLARITY if polarity_odds[row] > min(gains.odds[row], 0) else Fault.GAIN
            suspicions[row] = Suspicion(chance(odds[row]), fault, factor=factor)

    trusted = seen.sound & (odds < DOUBTFUL) & (memory.swapped_with == 0)
    rows = np.flatnonzero(trusted & profile.compared)
    rate = 1 / np.minimum(memory.sound_shots[rows], REMEMBERED_SHOTS)
    memory.gain_error[rows] += rate * (np.minimum(gain_error[rows] ** 2, 0.25) - memory.gain_error[rows])
    memory.agreement[rows] += rate[:, None] * (agreement[rows, None] ** [1, 2] - memory.agreement[rows])
    # What is remembered of a channel that joined late rests on its own few shots.
    late = rows[memory.sound_shots[rows] < min(shots / 2, _FIT_EVERY)]
    memory.amplitudes[late] += (gain_error[late] / (memory.sound_shots[late] + 1))[:, None, None]
    _remember(memory, seen, trusted, expected)
    memory.forget(gains.mended & (memory.log_gain != 0))
    if is_due or len(late) or (trusted & ~known).any():
        _fit(memory)
    return suspicions


def strangeness(memory: Memory, seen: Seen) -> tuple[float, float] | None:
    """The typical error in predicting a channel's log amplitude, in this shot and in earlier ones, if it is known."""
    compared = seen.sound & (memory.sound_shots > 0)
    if np.count_nonzero(compared) < FEWEST_CHANNELS:
        return None
    profile = Profile(memory, seen.amplitudes, compared)
    return _strangeness(memory, profile.single_gains(profile.pull()), compared)


def make_room(memory: Memory) -> None:
    """After channels have been added, remember them as lying between their neighbours until they are seen."""
    rows, shots = np.flatnonzero(memory.shots), memory.shots.max()
    memory.shots[:] = shots
    if shots:
        memory.amplitudes[:] = _interpolated(memory.amplitudes, rows)
        _fit(memory)


def _find_new_faults(profile: Profile, shapes: Floats, gains: GainSearch, swap_odds: Floats) -> Floats:
    """One after another. None is kept if the shot is strange all the same. Returns the log gains that remain."""
    memory, found = profile.memory, 0
    before = [held.copy() for held in (memory.log_gain, memory.swapped_with, gains.odds, swap_odds)]
    while True:
        pull = profile.pull()
        gain_error = profile.single_gains(pull)
        if found > len(memory) // 4 + 1:
            break
        if not (_find_swap(profile, shapes, pull, gains, swap_odds) or gains.find_next(pull, gain_error)):
            break
        found += 1
    ordinary = profile.compared & (memory.log_gain == 0) & (memory.swapped_with == 0)
    now, usual = _strangeness(memory, gain_error, ordinary) if ordinary.any() else (np.inf, 0)
    # Several faults at once, among channels that all fit worse than usual, mean a change to the whole instrument.
    if now > STRANGE or (found > 2 and now > 1.5 * usual):
        for row in np.flatnonzero((memory.swapped_with > 0) & (before[1] == 0)):
            _exchange(profile, shapes, np.array([row, row + memory.swapped_with[row]]))
        memory.log_gain[:], memory.swapped_with[:], gains.odds[:], swap_odds[:] = before
    return gain_error


def _strangeness(memory: Memory, gain_error: Floats, rows: Mask) -> tuple[float, float]:
    errors = np.sort([np.abs(gain_error[rows]), np.sqrt(memory.gain_error[rows])])
    return tuple(errors[:, errors.shape[1] // 2].tolist())


def _fit(memory: Memory) -> None:
    shots = min(int(memory.shots[0]), REMEMBERED_SHOTS)
    fit_profile(memory, shots)
    wiring.fit_partners(memory, shots)


def _review_swaps(profile: Profile, shapes: Floats) -> Floats:
    """Put the cables that are still swapped back in their places, and return the odds of that."""
    swapped_with, odds = profile.memory.swapped_with, np.full(len(shapes), -np.inf)
    for row in np.flatnonzero(swapped_with > 0):
        pair = np.array([row, row + swapped_with[row]])
        if profile.compared[pair].all():
            odds[pair] = LASTING / 2 + wiring.swap_evidence(profile, shapes, pair).sum()
        if odds[row] > 0:
            _exchange(profile, shapes, pair)
        else:
            swapped_with[pair], odds[pair] = 0, -np.inf
    return odds


def _find_swap(profile: Profile, shapes: Floats, pull: Floats, gains: GainSearch, odds: Floats) -> bool:
    """A swap must explain more than any fault of one of the two channels, and more than a wrong gain of their board."""
    pair, explained = wiring.likeliest_swap(profile, pull)
    if explained < 2 or explained < 1.05 * (pull[pair] ** 2 / profile.sharpness[pair] @ profile.weights).max():
        return False
    evidence = wiring.swap_evidence(profile, shapes, pair)
    if evidence.min() < 0.5 or evidence.sum() + wiring.NEW_SWAP < 0 or explained < gains.best_explanation(pull, pair):
        return False
    odds[pair] = evidence.sum() + wiring.NEW_SWAP
    _exchange(profile, shapes, pair)
    return True


def _exchange(profile: Profile, shapes: Floats, pair: Rows) -> None:
    profile.amplitudes[pair], shapes[pair] = profile.amplitudes[pair[::-1]], shapes[pair[::-1]]
    profile.memory.swapped_with[pair], profile.memory.log_gain[pair] = pair[::-1] - pair, 0


def _remember(memory: Memory, seen: Seen, trusted: Mask, expected_shapes: Floats) -> None:
    """Channels that are not trusted are remembered as the others imply them, so that a fault never becomes normal."""
    rows = np.flatnonzero(~trusted | (memory.sound_shots == 0))
    if 0 < len(rows) < len(memory):
        unexplained = implied_by_others(memory, rows) @ (seen.amplitudes - memory.usual)
        new = trusted[rows]
        if new.any():
            level = unexplained[new] @ OVER_KIND
            memory.amplitudes[rows[new]] += level[:, None]
            memory.shapes[rows[new]] = 0
        seen.amplitudes[rows[~new]] -= unexplained[~new]
        seen.shapes[~trusted] = 0.9 * expected_shapes[~trusted]
    _store(memory, seen.amplitudes, seen.shapes, trusted)


def _begin(memory: Memory, seen: Seen) -> None:
    memory.shots[:] = memory.sound_shots[:] = 0
    amplitudes = _interpolated(seen.amplitudes, np.flatnonzero(seen.sound))
    _store(memory, amplitudes, seen.shapes * seen.sound[:, None], seen.sound)
    _fit(memory)


def _interpolated(values: Floats, rows: Rows) -> Floats:
    """Along the first axis, from those at `rows`."""
    position = np.interp(np.arange(len(values)), rows, np.arange(len(rows)))
    share = (position % 1).reshape(-1, *(1,) * (values.ndim - 1))
    return (1 - share) * values[rows[np.floor(position).astype(int)]] + share * values[
        rows[np.ceil(position).astype(int)]
    ]


def _store(memory: Memory, amplitudes: Floats, shapes: Floats, trusted: Mask) -> None:
    slot = memory.shots[0] % REMEMBERED_SHOTS
    memory.amplitudes[:, slot], memory.shapes[:, slot] = amplitudes, shapes
    memory.shots[:] += 1
    memory.sound_shots[trusted] += 1
