"""Where a model runs."""

import torch

from tdgs_pipeline.core.errors import UsageError


def resolve_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is a CUDA device where there is one, and else the CPU."""
    name = str(name)
    if name.partition(":")[0] not in ("auto", "cpu", "cuda"):
        raise UsageError(f"Unknown device {name!r}. Choose auto, cpu or cuda.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UsageError("PyTorch finds no CUDA device here. Use --device cpu.")
    return torch.device("cuda" if name == "auto" else name)
