"""`tdgs.clean` on arrays: beside the peers, and on a GPU."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

import tdgs_pipeline as tdgs
from benchmarking.tables import duration, shape
from benchmarking.timing import time_call
from benchmarking.workbench import Workbench

SIZES = ((11, 20_000), (64, 100_000), (384, 100_000), (11, 2_500_000))


def beside_peers(bench: Workbench) -> Iterator[dict]:
    """`tdgs.clean` on an array, beside each peer's own call on a prepared Raw"""
    from benchmarking import peers

    model, rng = tdgs.load_model(), np.random.default_rng(bench.seed)
    for size in (*SIZES, (int(rng.integers(8, 100)), int(rng.integers(10_000, 100_000)))):
        signals = bench.signals(*size)
        single, double = (
            time_call(partial(tdgs.clean, signals.astype(dtype), model, device="cpu"))
            for dtype in (np.float32, np.float64)
        )
        recording = peers.Recording.of(signals)
        lof, amplitude, prep = (
            time_call(peer(recording)) for peer in (peers.mne_lof, peers.mne_amplitude, peers.pyprep)
        )
        yield {
            "Array": shape(*signals.shape),
            "tdgs, float32": duration(single),
            "tdgs, float64": duration(double),
            "MNE LOF": duration(lof),
            "MNE amplitude": duration(amplitude),
            "pyprep": duration(prep),
            "Faster MNE / tdgs (32, 64)": f"{min(lof, amplitude) / single:.1f}, {min(lof, amplitude) / double:.1f}",
            "pyprep / tdgs (32, 64)": f"{prep / single:.0f}, {prep / double:.0f}",
        }


def on_gpu(bench: Workbench) -> Iterator[dict]:
    """`tdgs.clean` on a GPU"""
    if not torch.cuda.is_available():
        yield {"Not measured": "there is no CUDA device"}
        return
    model = tdgs.load_model()
    signals = torch.from_numpy(bench.signals(96, 1_000_000)).repeat(4, 1)
    signals += 0.02 * signals.std(dim=1, keepdim=True) * torch.randn(signals.shape)
    expected = tdgs.clean(signals, model, device="cpu").verdicts
    for place, samples in {"GPU": signals.cuda(), "Host": signals, "Pinned host": signals.pin_memory()}.items():
        clean = partial(tdgs.clean, samples, model, device="cuda")  # its result is on the host, so the GPU has finished
        same = clean().verdicts == expected
        yield {
            "Card": torch.cuda.get_device_name(),
            "Array": shape(*signals.shape),
            "Memory": place,
            "Time": duration(time_call(clean, enough_s=2)),
            "Verdicts as on the CPU": same,
        }
