"""The small tensor functions that the features are made with."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

# Blocks of features. Each key lists the names of its block's columns, separated by spaces.
Columns = dict[str, Tensor]


@cache
def each(pattern: str, parts: tuple[str, ...]) -> str:
    """A key of `Columns`, with one name for each part."""
    return " ".join(map(pattern.format, parts))


def ordered(values: Tensor, dim: int) -> Tensor:
    """Sorted, with NaN last. On a CPU NumPy does that many times as fast, having no indices to keep."""
    return torch.from_numpy(np.sort(values.numpy(), dim)) if values.is_cpu else values.sort(dim).values


def median(values: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """The lower median of the values that are not NaN. PyTorch's raises on CUDA under deterministic algorithms."""
    values = ordered(values, dim)
    if values.select(dim, -1).isnan().any():
        present = values.shape[dim] - values.isnan().sum(dim, keepdim=True)
        middle = values.gather(dim, (present - 1).clamp_(min=0) >> 1)
    else:
        middle = values.narrow(dim, (values.shape[dim] - 1) // 2, 1)
    return middle if keepdim else middle.squeeze(dim)


def bin_mean(probes: Tensor) -> Tensor:
    """Of (..., bin, PROBES). A product is several times quicker than a mean along so short an axis."""
    return probes @ probes.new_full(probes.shape[-1:], 1 / probes.shape[-1])


def squash(values: Tensor) -> Tensor:
    """Linear near zero and logarithmic beyond, keeping the sign."""
    return values.abs().log1p_().copysign_(values)


def log(values: Tensor, floor: float = 1e-4) -> Tensor:
    return (values + floor).log_()


def change(values: Tensor) -> Tensor:
    return values.diff(dim=-1, prepend=values[..., :1])


def typical(values: Tensor) -> Tensor:
    return values.abs().mean(-1, keepdim=True)


def closeness(correlation: Tensor) -> Tensor:
    """0 for none and 1 for a near copy. Logarithmic, since healthy neighbours crowd near a correlation of 1."""
    return correlation.square().neg_().add_(1.001).clamp_(min=1e-3).log_().div_(-7)


def mix(rows: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    """For each (M, k) `index` and `weights`, the weighted sum of those `rows`."""
    return torch.nn.functional.embedding_bag(index, rows, per_sample_weights=weights, mode="sum")
