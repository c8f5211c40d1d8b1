"""What is normal for one device's array: which channels go together, and at what relative gain."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tdgs_pipeline.core.shot import Shot, numbered_channels
from tdgs_pipeline.similarity.numerics import squash

FAMILIARITY = 6
GAINS = 2


@dataclass(frozen=True)
class Habits:
    """Learned from healthy channels only, so nothing here says that a channel tends to fail.

    Attributes
    ----------
    partners
        (M, k) positions in `channels` of each channel's usual partners, or -1.
    usual
        (M, k, 2 * GAINS + 1) per partner: the log ratios of variation and of level, their spreads from shot to
        shot, and the correlation.
    """

    array: str
    channels: tuple[str, ...]
    partners: Tensor
    usual: Tensor

    def familiarity(self, channels: Sequence[str], sizes: Tensor, correlation: Tensor) -> Tensor:
        """(N, FAMILIARITY): how each of these channels departs from its habits; zeros for one that has none."""
        known, present = positions(self.channels, channels), positions(channels, self.channels)
        usual_partners = self.partners[known]
        partners = torch.where((known[:, None] >= 0) & (usual_partners >= 0), present[usual_partners], -1)
        partners, usual = partners.to(sizes.device), self.usual[known].to(sizes.device)
        ratio, spread, usual_correlation = usual.split(GAINS, dim=2)
        departure = sizes[:, None, :GAINS] - sizes[partners, :GAINS] - ratio
        now = correlation.gather(1, partners.clamp(min=0))[..., None]
        estrangement = ((1.01 - now * usual_correlation.sign()) / (1.01 - usual_correlation.abs())).log()
        evidence = torch.cat([torch.ones_like(now), 3 * departure, departure / (spread + 0.05) / 3, estrangement], 2)
        typical = evidence.masked_fill(partners[..., None] < 0, torch.nan).nanquantile(0.5, dim=1)
        return squash(typical.nan_to_num(0))


def positions(names: Sequence[str], wanted: Sequence[str]) -> Tensor:
    """Where each wanted name stands in `names`; -1 if it is absent, or stands there twice."""
    found: dict[str, int] = {}
    for position, name in enumerate(names):
        found[name] = -1 if name in found else position
    return torch.tensor([found.get(name, -1) for name in wanted], dtype=torch.long)


def kinship(array: str, channels: Sequence[str], shot: Shot) -> float:
    """The share of channel names in common, if `shot` is the same array as the one described, else 0."""
    if shot.channels == numbered_channels(len(shot.channels)) == tuple(channels):
        # Numbers alone identify nothing, so the array's own name must agree too, where both have one.
        return float(not (array and shot.array) or array.rpartition("/")[2] == shot.array.rpartition("/")[2])
    common = len(set(channels) & set(shot.channels))
    numbered = any(tuple(names) == numbered_channels(len(names)) for names in (channels, shot.channels))
    if 2 * common < min(len(set(channels)), len(set(shot.channels))) or (numbered and array != shot.array):
        return 0.0
    return common / max(len(channels), len(shot.channels))


def habits_for(shot: Shot, known: Sequence[Habits]) -> Habits | None:
    ranked = [(kinship(habits.array, habits.channels, shot), habits.array == shot.array) for habits in known]
    return known[ranked.index(max(ranked))] if known and max(ranked)[0] else None
