"""The small tensor functions that the features are made with."""

from collections.abc import Iterable

import torch
from torch import Tensor

# Blocks of features. Each key lists the names of its block's columns, separated by spaces.
Columns = dict[str, Tensor]


def each(pattern: str, parts: Iterable[str]) -> str:
    """A key of `Columns`, with one name for each part."""
    return " ".join(map(pattern.format, parts))


def median(values: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """The lower median of the values that are not NaN."""
    if values.is_cpu:
        return values.nanmedian(dim, keepdim).values
    # On CUDA, `median(dim)` raises when the caller has asked for deterministic algorithms.
    return values.nanquantile(0.5, dim, keepdim, interpolation="lower")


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
