"""Cables that have been swapped, or plugged in the other way round."""

import numpy as np

from tdgs_pipeline.history.gains import GainSearch
from tdgs_pipeline.history.memory import REMEMBERED_SHOTS, Floats, Mask, Memory, Rows
from tdgs_pipeline.history.odds import FEWEST_SHOTS, LASTING, log_density
from tdgs_pipeline.history.profile import Profile, nearness

_NEW_SWAP = -5.0
_NEW_POLARITY = -4.5


def fit_partners(memory: Memory, shots: int) -> None:
    """A mean correlation is high only if it is high in every shot, so a power of it picks the steady partners."""
    shapes = memory.shapes[:, :shots].reshape(len(memory), -1)
    correlation = shapes @ shapes.T / shots
    np.fill_diagonal(correlation, 0)
    memory.partners[:, : len(memory)] = correlation * np.square(np.square(correlation))


def expected_shapes(memory: Memory, shapes: Floats, witnesses: Mask, rows: Rows | slice = slice(None)) -> Floats:
    """The shapes that the partners among `witnesses` imply for `rows`."""
    signs = np.where(memory.reversed, np.float32(-1), np.float32(1)) * witnesses
    expected = memory.partners[rows, : len(memory)] @ (shapes * signs[:, None])
    return expected / (np.sqrt(np.square(expected).sum(1, keepdims=True)) + 1e-20)


def polarity_odds(memory: Memory, agreement: Floats, gain_error: Floats, witnesses: Mask) -> Floats:
    """From each channel's correlation with its expected shape. `witnesses` show how ordinary this shot is."""
    odds = np.full(len(memory), -np.inf)
    usual, square = memory.agreement.T
    rows = np.flatnonzero((agreement < 0) & (usual > 0) & ((memory.sound_shots >= FEWEST_SHOTS) | memory.reversed))
    if len(rows):
        partners = np.abs(memory.partners[rows, : len(memory)]) * witnesses
        unusual = partners @ (np.abs(agreement) - usual) ** 2 / (partners.sum(1) + 1e-30)
        counts = np.clip(memory.sound_shots[rows], 1, REMEMBERED_SHOTS)
        earlier = ((counts - 1) * (square - usual**2)[rows] + 0.2) / counts
        # Near a node of the profile the plasma itself changes a channel's sign, and then its size is unsteady too.
        scatter = np.sqrt(earlier + unusual + gain_error[rows] ** 2 + memory.gain_error[rows])
        odds[rows] = log_density(agreement[rows] + usual[rows], scatter)
        odds[rows] -= log_density(agreement[rows] - usual[rows], scatter)
        odds[rows] += np.where(memory.reversed[rows], LASTING, _NEW_POLARITY)
    return odds


def review_swaps(profile: Profile, shapes: Floats) -> Floats:
    """Put the cables that are still swapped back in their places, and return the odds of that."""
    swapped_with, odds = profile.memory.swapped_with, np.full(len(shapes), -np.inf)
    for row in np.flatnonzero(swapped_with > 0):
        pair = np.array([row, row + swapped_with[row]])
        if profile.compared[pair].all():
            odds[pair] = LASTING / 2 + _swap_evidence(profile, shapes, pair).sum()
        if odds[row] > 0:
            exchange(profile, shapes, pair)
        else:
            swapped_with[pair], odds[pair] = 0, -np.inf
    return odds


def find_swap(profile: Profile, shapes: Floats, pull: Floats, gains: GainSearch, odds: Floats) -> bool:
    """A swap must explain more than any fault of one of the two channels, or a wrong gain nearby."""
    pair, explained = _likeliest_swap(profile, pull)
    if explained < 2 or explained < 1.05 * (pull[pair] ** 2 / profile.sharpness[pair] @ profile.weights).max():
        return False
    evidence = _swap_evidence(profile, shapes, pair)
    if evidence.min() < 0.5 or evidence.sum() + _NEW_SWAP < 0 or explained < gains.best_explanation(pull, pair):
        return False
    odds[pair] = evidence.sum() + _NEW_SWAP
    exchange(profile, shapes, pair)
    return True


def exchange(profile: Profile, shapes: Floats, pair: Rows) -> None:
    profile.amplitudes[pair], shapes[pair] = profile.amplitudes[pair[::-1]], shapes[pair[::-1]]
    profile.memory.swapped_with[pair], profile.memory.log_gain[pair] = pair[::-1] - pair, 0


def _likeliest_swap(profile: Profile, pull: Floats) -> tuple[Rows, float]:
    """The pair whose exchange takes away the most misfit, and how much."""
    memory, amplitudes = profile.memory, profile.amplitudes
    free = profile.compared & (memory.sound_shots >= FEWEST_SHOTS) & (memory.swapped_with == 0)
    # One of the two must fit badly, so only the worst few are tried against all others.
    misfit = (pull**2 @ profile.weights) / profile.sharpness[:, 0] * free
    rows = np.argsort(-misfit, kind="stable")[:4]
    if misfit[rows[0]] < 2:
        return rows[:2], 0.0
    change = amplitudes - amplitudes[rows, None]
    apart = profile.sharpness[rows] + profile.sharpness.T - 2 * profile.precision[rows]
    gained = (change * (2 * (pull - pull[rows, None]) - change * apart[..., None])) @ profile.weights
    first, second = np.unravel_index((gained * free * free[rows, None]).argmax(), gained.shape)
    pair = np.array([rows[first], second])
    return pair, float(gained[first, second] * free[pair].all())


def _swap_evidence(profile: Profile, shapes: Floats, pair: Rows) -> Floats:
    """For each of the pair, the log ratio of likelihoods that it now records what the other used to."""
    memory, departure = profile.memory, profile.departure()
    departure[pair] = profile.amplitudes[pair] - memory.usual[pair]
    as_wired = (profile.precision @ departure) ** 2 / profile.sharpness
    departure[pair] = profile.amplitudes[pair[::-1]] - memory.usual[pair]
    exchanged = (profile.precision @ departure) ** 2 / profile.sharpness
    others = profile.compared.copy()
    others[pair] = False
    near = nearness(len(others))[pair] * others
    weights = profile.weights / (1 + near @ np.minimum(as_wired, exchanged) / near.sum(1, keepdims=True))
    by_size = (1 + (weights * as_wired[pair]).sum(1)) / (1 + (weights * exchanged[pair]).sum(1))
    unlikeness = 1.03 - np.abs(expected_shapes(memory, shapes, others, pair) @ shapes[pair].T)
    return 2 * np.log(by_size) + 1.5 * np.log(unlikeness.diagonal() / unlikeness[[0, 1], [1, 0]])
