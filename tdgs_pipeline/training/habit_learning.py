"""Learn each array's habits from the channels that are healthy in each shot."""

from collections.abc import Sequence

import torch

from tdgs_pipeline.core.labels import CORRECT
from tdgs_pipeline.similarity.evidence import Evidence
from tdgs_pipeline.similarity.habits import GAINS, Habits, positions
from tdgs_pipeline.training.prepared import PreparedArray, by_instrument

_PARTNERS = 8
_FEWEST_SHOTS = 2


def learn_habits(shots: Sequence[PreparedArray]) -> tuple[Habits, ...]:
    """One set of habits for each instrument among `shots`."""
    return tuple(map(_habits, by_instrument(shots)))


def _habits(shots: list[PreparedArray]) -> Habits:
    names = tuple(dict.fromkeys(name for shot in shots for name in shot.excerpt.channels))
    sizes = torch.full((len(shots), len(names), GAINS), torch.nan)
    correlation, together = torch.zeros(2, len(names), len(names))
    for number, shot in enumerate(shots):
        evidence = Evidence.of(shot.survey, shot.excerpt.channels)
        row = positions(evidence.channels, names)
        healthy = (row >= 0) & torch.from_numpy(shot.labels[evidence.rows] == CORRECT)[row]
        both = healthy & healthy[:, None]
        sizes[number, healthy] = evidence.sizes[row[healthy], :GAINS]
        correlation += evidence.partners.correlation[row][:, row] * both
        together += both
    correlation /= together.clamp(min=1)
    closeness = correlation.abs().masked_fill(together < _FEWEST_SHOTS, -1).fill_diagonal_(-1)
    best = closeness.topk(min(_PARTNERS, len(names)))
    ratios = sizes[:, :, None] - sizes[:, best.indices]
    ratio = ratios.nanquantile(0.5, dim=0)
    spread = (ratios - ratio).abs().nanmean(0)
    usual = torch.cat([ratio, spread, correlation.gather(1, best.indices)[..., None]], dim=2).nan_to_num(0)
    return Habits(shots[0].excerpt.array, names, best.indices.masked_fill(best.values < 0, -1), usual)
