"""What reading costs, beside the format's own library."""

import runpy
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

import tdgs_pipeline as tdgs
from benchmarking.layouts import LONG, WRITERS_FILE, written
from benchmarking.tables import duration
from benchmarking.timing import time_call
from benchmarking.workbench import SMALL, Workbench


def reading(bench: Workbench) -> Iterator[dict]:
    """Cleaning by layout, against its allowance: twice the plain layout's time plus the library's own reading"""
    writers = runpy.run_path(str(WRITERS_FILE))["WRITERS"] | {"time_first_contiguous": _write_time_first}
    model, timed = tdgs.load_model(), partial(time_call, enough_s=0.2)

    def row(layout: str, ours_s: float, library_s: float, allowed_s: float | None) -> dict:
        share = f"{ours_s / allowed_s:.2f}" if allowed_s else ""
        return {"Layout": layout, "tdgs": duration(ours_s), "Library": duration(library_s), "Of the allowance": share}

    small = written(writers["plain"], bench.fresh_path(), bench.signals(*SMALL))
    only_read_s = timed(lambda: tdgs.read_shots(small)[0].read())
    yield row("a short plain shot, only read", only_read_s, timed(partial(_read_by_library, small)), None)

    signals, plain_s = bench.signals(*LONG), 0.0
    for layout, write in writers.items():
        path = written(write, bench.fresh_path(), signals)
        ours_s, library_s = timed(partial(_clean, path, model)), timed(partial(_read_by_library, path))
        plain_s = plain_s or ours_s
        yield row(layout.replace("_", " "), ours_s, library_s, 2 * plain_s + library_s)


def _clean(path: Path, model: tdgs.Model) -> object:
    return [tdgs.clean(shot, model) for shot in tdgs.read_shots(path)]


def _write_time_first(folder: Path, signals: np.ndarray, time: np.ndarray, _names: list[str]) -> Path:
    with h5py.File(folder / "shot.h5", "w") as file:
        file.update(ece=np.ascontiguousarray(signals.T), time=time)
    return folder / "shot.h5"


def _read_by_library(path: Path) -> object:
    """Every array. For what is stored in HDF5, h5py stands in for the slower libraries above it."""
    if path.suffix == ".zarr":
        import zarr

        return [array[...] for _, array in zarr.open_group(path, mode="r")["sxr"].arrays()]
    if path.suffix == ".npz":
        with np.load(path) as archive:
            return dict(archive)
    if path.suffix == ".mat" and not h5py.is_hdf5(path):
        from scipy.io import loadmat

        return loadmat(path)
    arrays = []
    with h5py.File(path / "magnetics.h5" if path.is_dir() else path) as file:
        file.visititems(lambda _, item: arrays.append(item[()]) if isinstance(item, h5py.Dataset) else None)
    return arrays
