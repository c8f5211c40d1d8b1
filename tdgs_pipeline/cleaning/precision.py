"""The same arithmetic on every device, whatever the caller's program has set."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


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
