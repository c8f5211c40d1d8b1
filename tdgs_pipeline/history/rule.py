"""One shot of a block of channels: compared with what is remembered, and then remembered in its turn."""

import numpy as np

from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.history import learning, wiring
from tdgs_pipeline.history.gains import GainSearch
from tdgs_pipeline.history.memory import Floats, Mask, Memory, Sighting
from tdgs_pipeline.history.odds import DOUBTFUL, NOTEWORTHY, chance
from tdgs_pipeline.history.profile import Profile, weights_of
from tdgs_pipeline.history.revision import Suspicion
from tdgs_pipeline.history.standing import find_standing_faults
from tdgs_pipeline.judging import FEWEST_CHANNELS

# The strangeness beyond which a shot has too little in common with the earlier ones to be judged by them.
STRANGE = 0.11
# The model is fitted after every shot while each still adds much, and then after every few.
_YOUNG, _FIT_EVERY = 24, 8
_EXACT_GAIN = 0.1
_STRANGE_POLARITY = 4.0


def advance(memory: Memory, sighting: Sighting) -> dict[int, Suspicion]:
    """The suspicions that earlier shots raise about this one, which is then remembered. `sighting` is overwritten."""
    shots, intact = int(memory.shots[0]), sighting.sound | sighting.miswired | sighting.wrong_gain
    if np.count_nonzero(sighting.sound) < FEWEST_CHANNELS:
        return {}
    is_due = shots < _YOUNG or shots % _FIT_EVERY == 0
    if is_due:
        levels = sighting.amplitudes @ weights_of(sighting.amplitudes[intact])
        if find_standing_faults(memory, levels, sighting.shapes, sighting.sound, sighting.wrong_gain):
            learning.fit(memory)
    known = memory.sound_shots > 0
    profile = Profile(memory, sighting.amplitudes, (sighting.sound | sighting.miswired) & known)
    if np.count_nonzero(sighting.sound & known) < FEWEST_CHANNELS:
        if np.count_nonzero(known) < len(memory) / 2 or np.count_nonzero(known) < FEWEST_CHANNELS:
            learning.begin(memory, sighting)
        return {}

    swap_odds = wiring.review_swaps(profile, sighting.shapes)
    gains = GainSearch(profile, sighting.wrong_gain & known)
    gains.review()
    gain_error, is_strange = _find_new_faults(profile, sighting.shapes, gains, swap_odds)
    gains.measure_suspects()
    witnesses = profile.compared & sighting.sound
    expected = wiring.expected_shapes(memory, sighting.shapes, witnesses)
    agreement = (expected * sighting.shapes).sum(1) * profile.compared
    polarity_odds = wiring.polarity_odds(memory, agreement, gain_error, witnesses)
    # Amplitudes that cannot be foreseen, as in an array of a few chords, still leave the plainest reversals.
    polarity_odds[is_strange & ~memory.reversed] -= _STRANGE_POLARITY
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

    trusted = sighting.sound & (odds < DOUBTFUL) & (memory.swapped_with == 0)
    is_due |= bool((trusted & ~known).any())
    is_due |= learning.note_errors(memory, np.flatnonzero(trusted & profile.compared), gain_error, agreement)
    learning.remember(memory, sighting, trusted, expected)
    memory.forget(gains.mended & (memory.log_gain != 0))
    if is_due:
        learning.fit(memory)
    return suspicions


def strangeness(memory: Memory, sighting: Sighting) -> tuple[float, float] | None:
    """The typical error in predicting a channel's log amplitude, in this shot and in earlier ones, if it is known."""
    compared = sighting.sound & (memory.sound_shots > 0)
    if np.count_nonzero(compared) < FEWEST_CHANNELS:
        return None
    profile = Profile(memory, sighting.amplitudes, compared)
    return _strangeness(memory, profile.single_gains(profile.pull()), compared)


def _find_new_faults(profile: Profile, shapes: Floats, gains: GainSearch, swap_odds: Floats) -> tuple[Floats, bool]:
    """One after another. Returns the log gains that remain, and whether the shot was too strange to keep any."""
    memory, found = profile.memory, 0
    before = [held.copy() for held in (memory.log_gain, memory.swapped_with, gains.odds, swap_odds)]
    while True:
        pull = profile.pull()
        gain_error = profile.single_gains(pull)
        if found > len(memory) // 4 + 1:
            break
        if not (wiring.find_swap(profile, shapes, pull, gains, swap_odds) or gains.find_next(pull, gain_error)):
            break
        found += 1
    ordinary = profile.compared & (memory.log_gain == 0) & (memory.swapped_with == 0)
    now, usual = _strangeness(memory, gain_error, ordinary) if ordinary.any() else (np.inf, 0)
    # Several faults at once, among channels that all fit worse than usual, mean a change to the whole instrument.
    is_strange = max(now, usual) > STRANGE or (found > 2 and now > 1.5 * usual)
    if is_strange:
        for row in np.flatnonzero((memory.swapped_with > 0) & (before[1] == 0)):
            wiring.exchange(profile, shapes, np.array([row, row + memory.swapped_with[row]]))
        memory.log_gain[:], memory.swapped_with[:], gains.odds[:], swap_odds[:] = before
    return gain_error, is_strange


def _strangeness(memory: Memory, gain_error: Floats, rows: Mask) -> tuple[float, float]:
    errors = np.sort([np.abs(gain_error[rows]), np.sqrt(memory.gain_error[rows])])
    return tuple(errors[:, errors.shape[1] // 2].tolist())
