"""The method in its plain form: a small network on the distances of one pair alone."""

import torch
from torch import Tensor, nn

from tdgs_pipeline.similarity.traces import Traces

_DISTANCES = 6


class DistanceClassifier(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(3 * _DISTANCES, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def log_similarity(self, distances: Tensor) -> Tensor:
        # Healthy pairs crowd against the ends of each range, which the logarithms spread out.
        ends = torch.cat([distances.abs(), (1 - distances.abs()).abs()], dim=-1).add(1e-3).log() / 3
        return nn.functional.logsigmoid(self.layers(torch.cat([distances, ends], dim=-1))[..., 0].float())


def distances_between(traces: Traces) -> Tensor:
    """(N, N, distance), on two samples from each bin, in one unit for the whole array."""
    # SciPy takes half a second to import, and the context classifier does without it.
    from tdgs_pipeline.similarity.distances import pair_distances

    samples = (traces.probes[..., 2::4].flatten(1).double() - traces.zero) * traces.log_size.double().exp()
    return torch.from_numpy(pair_distances(samples.numpy(force=True))).to(traces.mean.device)
