"""Files far larger than the memory that cleaning may use."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import h5py
import numpy as np

from benchmarking.tables import duration, shape
from benchmarking.timing import run_tdgs, time_once
from benchmarking.workbench import Workbench

CHANNELS = 384
SEGMENTS = 200
READ_BYTES = 64_000_000


def large_files(bench: Workbench) -> Iterator[dict]:
    """`tdgs clean` on a large float32 file, beside h5py reading it in blocks"""
    knots = bench.signals(CHANNELS, SEGMENTS + 1)
    for time_first, samples in product((False, True), (bench.length(500_000), bench.length(5_000_000))):
        path = bench.fresh_path(".h5")
        _write_stretched(path, knots, samples, time_first, np.random.default_rng(bench.seed))
        sliced_s, buffered_s = (time_once(partial(_read_in_blocks, path, reuse)) for reuse in (False, True))
        run = run_tdgs("clean", path, "--json", "--device", "cpu")
        yield {
            "File": f"{shape(CHANNELS, samples)} ({path.stat().st_size / 1e9:.2f} GB)",
            "Axes": "time, channel" if time_first else "channel, time",
            "h5py, slices": duration(sliced_s),
            "h5py, one buffer": duration(buffered_s),
            "tdgs clean": duration(run.seconds),
            "tdgs / h5py (slices, buffer)": f"{run.seconds / sliced_s:.1f}, {run.seconds / buffered_s:.1f}",
            "Peak memory": run.memory,
        }
        path.unlink()


def _write_stretched(path: Path, knots: np.ndarray, samples: int, time_first: bool, rng: np.random.Generator) -> None:
    """Interpolate a short shot and add noise, which is far quicker than simulating every sample."""
    step = samples // SEGMENTS
    ramps = np.linspace((1, 0), (0, 1), step, endpoint=False, dtype=np.float32)
    noise = rng.standard_normal((CHANNELS, 2 * step), dtype=np.float32) * 0.03 * knots.std(axis=1, keepdims=True)
    noise = np.ascontiguousarray(noise.T) if time_first else noise
    with h5py.File(path, "w") as file:
        file["time"] = np.arange(samples) * 1e-6
        signals = file.create_dataset("signals", (samples, CHANNELS) if time_first else (CHANNELS, samples), "f4")
        for segment, offset in enumerate(rng.integers(step, size=SEGMENTS)):
            ends, here = knots[:, segment : segment + 2], slice(segment * step, (segment + 1) * step)
            if time_first:
                signals[here] = ramps @ ends.T + noise[offset : offset + step]
            else:
                signals[:, here] = ends @ ramps.T + noise[:, offset : offset + step]
        file.flush()
        os.fsync(file.id.get_vfd_handle())  # or the disk's writing would compete with what is timed


def _read_in_blocks(path: Path, reuse_buffer: bool) -> None:
    """In the order of the file: by slicing, as most code does, or into one buffer, which is quicker."""
    with h5py.File(path) as file:
        signals = file["signals"]
        rows = min(len(signals), max(1, READ_BYTES // (4 * signals.shape[1])))
        buffer = np.empty((rows, signals.shape[1]), np.float32)
        for first in range(0, len(signals), rows):
            if reuse_buffer:
                signals.read_direct(buffer[: len(signals) - first], np.s_[first : first + rows])
            else:
                buffer = signals[first : first + rows]
