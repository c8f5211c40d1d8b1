"""Taking a shot into the memory of a block of channels."""

import numpy as np

from tdgs_pipeline.history.memory import REMEMBERED_SHOTS, Floats, Mask, Memory, Rows, Sighting
from tdgs_pipeline.history.profile import OVER_KIND, fit_profile, implied_by_others
from tdgs_pipeline.history.wiring import fit_partners

_SETTLING_SHOTS = 8


def fit(memory: Memory) -> None:
    shots = min(int(memory.shots[0]), REMEMBERED_SHOTS)
    fit_profile(memory, shots)
    fit_partners(memory, shots)


def note_errors(memory: Memory, rows: Rows, gain_error: Floats, agreement: Floats) -> bool:
    """Of the sound `rows`. Returns whether the model must be fitted again."""
    rate = 1 / np.minimum(memory.sound_shots[rows], REMEMBERED_SHOTS)
    memory.gain_error[rows] += rate * (np.minimum(gain_error[rows] ** 2, 0.25) - memory.gain_error[rows])
    memory.agreement[rows] += rate[:, None] * (agreement[rows, None] ** [1, 2] - memory.agreement[rows])
    # What is remembered of a channel that joined late rests on its own few shots.
    late = rows[memory.sound_shots[rows] < min(memory.shots[0] / 2, _SETTLING_SHOTS)]
    memory.amplitudes[late] += (gain_error[late] / (memory.sound_shots[late] + 1))[:, None, None]
    return len(late) > 0


def make_room(memory: Memory) -> None:
    """After channels have been added, remember them as lying between their neighbours until they are seen."""
    rows, shots = np.flatnonzero(memory.shots), memory.shots.max()
    memory.shots[:] = shots
    if shots:
        memory.amplitudes[:] = _interpolated(memory.amplitudes, rows)
        fit(memory)


def remember(memory: Memory, sighting: Sighting, trusted: Mask, expected_shapes: Floats) -> None:
    """Channels that are not trusted are remembered as the others imply them, so that a fault never becomes normal."""
    rows = np.flatnonzero(~trusted | (memory.sound_shots == 0))
    if 0 < len(rows) < len(memory):
        unexplained = implied_by_others(memory, rows) @ (sighting.amplitudes - memory.usual)
        new = trusted[rows]
        if new.any():
            level = unexplained[new] @ OVER_KIND
            memory.amplitudes[rows[new]] += level[:, None]
            memory.shapes[rows[new]] = 0
        sighting.amplitudes[rows[~new]] -= unexplained[~new]
        sighting.shapes[~trusted] = 0.9 * expected_shapes[~trusted]
    _store(memory, sighting.amplitudes, sighting.shapes, trusted)


def begin(memory: Memory, sighting: Sighting) -> None:
    memory.shots[:] = memory.sound_shots[:] = 0
    amplitudes = _interpolated(sighting.amplitudes, np.flatnonzero(sighting.sound))
    _store(memory, amplitudes, sighting.shapes * sighting.sound[:, None], sighting.sound)
    fit(memory)


def _interpolated(values: Floats, rows: Rows) -> Floats:
    """Along the first axis, from those at `rows`."""
    position = np.interp(np.arange(len(values)), rows, np.arange(len(rows)))
    share = (position % 1).reshape(-1, *(1,) * (values.ndim - 1))
    below, above = rows[np.floor(position).astype(int)], rows[np.ceil(position).astype(int)]
    return (1 - share) * values[below] + share * values[above]


def _store(memory: Memory, amplitudes: Floats, shapes: Floats, trusted: Mask) -> None:
    slot = memory.shots[0] % REMEMBERED_SHOTS
    memory.amplitudes[:, slot], memory.shapes[:, slot] = amplitudes, shapes
    memory.shots[:] += 1
    memory.sound_shots[trusted] += 1
