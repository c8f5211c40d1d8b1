"""Long records in memory: every type and axis order beside MNE, and the monitor beside the clock."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import tdgs_pipeline as tdgs
from benchmarking.tables import duration, shape
from benchmarking.timing import time_call
from benchmarking.workbench import Workbench

SIZES = ((11, 2_500_000), (64, 100_000), (384, 100_000))
STREAM, RATE_HZ, BLOCK = (64, 3_000_000), 1e6, 10_000


def storages(bench: Workbench) -> Iterator[dict]:
    """`tdgs.clean` by type and axis order; in brackets, the faster MNE detector's time over ours"""
    from benchmarking import peers

    model = tdgs.load_model()
    for size in SIZES:
        signals = bench.signals(*size).astype(np.float32)
        recording = peers.Recording.of(signals)
        mne = min(time_call(peer(recording)) for peer in (peers.mne_lof, peers.mne_amplitude))
        stored = {
            "float32": signals,
            "float64": signals.astype(np.float64),
            "int16": _digitised(signals),
            "float32, time first": np.asfortranarray(signals),
        }
        times = {name: time_call(partial(tdgs.clean, values, model, device="cpu")) for name, values in stored.items()}
        cells = {name: f"{duration(seconds)} ({mne / seconds:.1f})" for name, seconds in times.items()}
        yield {"Array": shape(*signals.shape), "Faster MNE": duration(mne), **cells}


def _digitised(signals: np.ndarray) -> np.ndarray:
    """On the range of the usual channel, so that one wild fault does not round all the others to zero."""
    full_scale = 8 * np.median(np.abs(signals).max(axis=1))
    return (32_000 * (signals / full_scale).clip(-1, 1)).astype(np.int16)


def monitor(bench: Workbench) -> Iterator[dict]:
    """`tdgs.Monitor` at 1 MHz, in blocks of 10 ms"""
    signals, watcher, seconds = bench.signals(*STREAM), tdgs.Monitor(sample_rate=RATE_HZ), []
    tdgs.clean(signals[:, ::100])
    for left in range(0, signals.shape[1], BLOCK):
        started = time.perf_counter()
        watcher.update(signals[:, left : left + BLOCK])
        seconds.append(time.perf_counter() - started)
    for number, third in enumerate(np.array_split(seconds, min(3, len(seconds))), 1):
        yield {
            "Array": shape(*signals.shape),
            "Third of the record": number,
            "Median block": duration(np.median(third)),
            "Slowest block": duration(third.max()),
            "Share of real time": f"{third.mean() * RATE_HZ / BLOCK:.2f}",
        }
