"""Where a model runs, with the same arithmetic on every device whatever the caller's program has set."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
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


@cache
def keep_freed_memory() -> None:
    """Each shot frees a few megabytes, which glibc would hand back and fault in again at a quarter of the run time.

    It keeps twice the largest block that it has ever freed, up to 32 MiB. This one is never touched, and so is free.
    """
    np.empty(24 << 20, np.uint8)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Plain float32 for the block. CUDA's convolutions round to TF32 by default, which could move a verdict."""
    backends: Any = torch.backends
    on_cuda = device.type == "cuda"
    kernels = (backends.cudnn.conv, backends.cuda.matmul) if on_cuda else (backends.mkldnn.conv, backends.mkldnn.matmul)
    with torch.autocast(device.type, enabled=False), ExitStack() as undo:
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        for kernel in kernels:
            if kernel.fp32_precision in ("tf32", "bf16"):
                undo.callback(_restore, kernel, kernel.fp32_precision)
                kernel.fp32_precision = "ieee"
        yield


def _restore(kernel: Any, precision: str) -> None:
    """A kernel reports the setting that it inherits as its own. Written back, that would stop it inheriting."""
    kernel.fp32_precision = "none"
    if kernel.fp32_precision != precision:
        kernel.fp32_precision = precision
