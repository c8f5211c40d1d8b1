"""A copy of an IMAS data entry whose validity codes are the verdicts."""

import logging
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.errors import InputError, OutputError, TdgsError, from_extra
from tdgs_pipeline.core.result import VALIDITY, Result
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.reading.formats.opening import IMAS_MASTER, is_store, unlocked

_INVALID, _UNJUDGED = VALIDITY[Verdict.INCORRECT], VALIDITY[Verdict.UNJUDGED]
# These would end the path in an IMAS address.
_RESERVED = ";&#?"


@dataclass(frozen=True, eq=False)
class _Judged:
    """One channel of a result, and the steps that lead from its IDS to its samples."""

    result: Result
    row: int
    steps: list[str]

    def codes_at(self, time_s: NDArray[np.float64]) -> NDArray[np.int8]:
        """Those of the nearest judged sample, as a channel may have been judged on another's time."""
        judged_s = self.result.require_source().time.read(0, self.result.length)
        codes = self.result.validity_timed(slice(self.row, self.row + 1))[0]
        if np.array_equal(time_s, judged_s[: len(time_s)]):
            return codes[: len(time_s)]
        beyond = [2 * judged_s[0] - judged_s[1]], [2 * judged_s[-1] - judged_s[-2]]
        padded_s = np.maximum.accumulate(np.concatenate([beyond[0], judged_s, beyond[1]]))
        nearest = np.searchsorted((padded_s[1:] + padded_s[:-1]) / 2, time_s)
        return np.pad(codes, 1, constant_values=_UNJUDGED)[nearest]


def write_imas(source: Path, judged: Sequence[tuple[Result, Sequence[str]]], target: Path) -> list[str]:
    """Write the copy atomically, in the source's back end and data dictionary. Returns what to warn of.

    Parameters
    ----------
    source
        A netCDF file, or an HDF5 entry's folder or one of its files.
    judged
        Each result, with its source, and the path of each of its channels' samples.
    """
    entry = _entry_at(source)
    by_ids: dict[str, list[_Judged]] = defaultdict(list)
    for result, paths in judged:
        for row, path in enumerate(paths):
            ids, *steps = re.sub(r"/band_\d+/", "/", path).strip("/").split("/")
            by_ids[ids].append(_Judged(result, row, steps))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _imas() as imas, TemporaryDirectory(".partial", ".", target.parent) as staging:
            copy = Path(staging, "entry" if entry.is_dir() else "entry.nc")
            notes = (_copy_hdf5 if entry.is_dir() else _copy_netcdf)(imas, entry, by_ids, copy)
            if target.is_dir():
                target.rename(Path(staging, "replaced"))
            copy.replace(target)
    except TdgsError:
        raise
    except Exception as error:  # the access layer has exceptions of its own
        raise OutputError(f"{source}: its IMAS copy cannot be written: {' '.join(str(error).split())}") from error
    return notes


def _entry_at(source: Path) -> Path:
    folder = source if source.is_dir() else source.parent
    if (source.is_dir() or source.suffix == ".h5") and (folder / IMAS_MASTER).is_file() and is_store(folder):
        return folder
    if source.suffix == ".nc" and h5py.is_hdf5(source):
        with unlocked(source) as file:
            if file.attrs.get("Conventions") in ("IMAS", b"IMAS"):
                return source
    raise InputError(f"{source}: is not an IMAS data entry in the HDF5 or netCDF back end, so it has no IMAS copy.")


@contextmanager
def _imas() -> Iterator[Any]:
    """The library, quiet, and willing to put what it would not validate: a copy keeps its source's flaws."""
    imas = from_extra("imas", "imas", "An IMAS copy")
    logger, switch = logging.getLogger("imas"), "IMAS_AL_DISABLE_VALIDATE"
    level, setting = logger.level, os.environ.get(switch)
    logger.setLevel(logging.ERROR)
    os.environ[switch] = "1"
    try:
        yield imas
    finally:
        logger.setLevel(level)
        del os.environ[switch]
        if setting is not None:
            os.environ[switch] = setting


def _copy_hdf5(imas: Any, entry: Path, by_ids: dict[str, list[_Judged]], copy: Path) -> list[str]:
    """Each IDS is a file: those that were judged are put anew, and the others are copied."""
    # The access layer writes to the files that it opens, even for reading, so it never sees the user's.
    stand_in = copy.with_name("source")
    stand_in.mkdir()
    for name in (IMAS_MASTER, *(f"{stored}.h5" for stored in by_ids)):
        shutil.copyfile(entry / name, stand_in / name)
    notes = _put(imas, stand_in, by_ids, copy)
    with unlocked(entry / IMAS_MASTER) as old, h5py.File(copy / IMAS_MASTER, "a", locking=False) as new:
        for stored in set(old) - set(new):
            if (entry / f"{stored}.h5").exists():
                shutil.copyfile(entry / f"{stored}.h5", copy / f"{stored}.h5")
                new[stored] = old.get(stored, getlink=True)
    return notes


def _copy_netcdf(imas: Any, entry: Path, by_ids: dict[str, list[_Judged]], copy: Path) -> list[str]:
    """This back end cannot overwrite, so every IDS is put anew."""
    with unlocked(entry) as root:
        names = [f"{name}_{occurrence}".removesuffix("_0") for name, group in root.items() for occurrence in group]
    return _put(imas, entry, {name: by_ids.get(name, []) for name in names}, copy)


def _put(imas: Any, entry: Path, by_ids: dict[str, list[_Judged]], copy: Path) -> list[str]:
    """An IDS is called as in the HDF5 back end: `ece`, and `ece_1` for a further occurrence."""
    notes = []
    with imas.DBEntry(_address(entry), "r") as reader:
        for stored, channels in by_ids.items():
            name, occurrence = stored.rsplit("_", 1) if stored[-1].isdigit() else (stored, "0")
            ids = reader.get(name, int(occurrence), autoconvert=False)
            notes += _set_validity(ids, channels)
            version = imas.util.get_data_dictionary_version(ids)
            with imas.DBEntry(_address(copy), "a" if copy.exists() else "w", dd_version=version) as writer:
                writer.put(ids, int(occurrence))
    return list(dict.fromkeys(notes))


def _address(entry: Path) -> str:
    path = str(entry.absolute())
    if entry.suffix == ".nc":
        return path
    if set(path) & set(_RESERVED):
        raise OutputError(
            f"{entry}: IMAS cannot write to a path with any of {' '.join(_RESERVED)}. Name another `out=`."
        )
    return f"imas:hdf5?path={path}"


def _set_validity(ids: Any, channels: list[_Judged]) -> list[str]:
    """Where several judged signals share one place for their codes, the worst code counts."""
    notes = []
    sharing: dict[int, tuple[Any, Any, list[_Judged]]] = {}
    for channel in channels:
        nodes = [ids]
        for step in channel.steps:
            nodes.append(nodes[-1][int(step)] if step.isdecimal() else getattr(nodes[-1], step))
        holder = next((node for node in nodes[-2::-1] if hasattr(node, "validity_timed")), None)
        if holder is None:
            notes.append(f"{channel.result.array} has no validity in its data dictionary, so its copy is unmarked.")
        else:
            sharing.setdefault(id(holder), (holder, nodes[-1], []))[2].append(channel)
    for holder, samples, sharers in sharing.values():
        if _set_codes(holder, samples, sharers, has_own_time=ids.ids_properties.homogeneous_time == 0):
            notes.append(f"{sharers[0].result.array} was marked invalid in places where its copy says valid.")
    return notes


def _set_codes(holder: Any, samples: Any, channels: list[_Judged], has_own_time: bool) -> bool:
    """Returns whether a mark of invalid was lifted. Where there is no verdict, such a mark stays."""
    time_s = np.asarray(samples.coordinates[-1] if samples.has_value else (), dtype=np.float64)
    time_s = time_s[: samples.shape[-1]]
    timed = holder.validity_timed
    # Some IDSs keep the codes in a signal with a time of its own.
    is_signal = hasattr(timed, "time")
    before = np.asarray(timed.data if is_signal else timed)
    if is_signal and has_own_time and len(before) == len(timed.time) > 0:
        before = before[np.maximum(np.searchsorted(timed.time.value, time_s, "right") - 1, 0)]
    is_lifted = False
    if len(time_s):
        codes = np.min([channel.codes_at(time_s) for channel in channels], axis=0).astype(np.int32)
        if before.shape == codes.shape:
            is_lifted = bool(((before <= _INVALID) & (codes > _UNJUDGED)).any())
            codes = np.where((before <= _INVALID) & (codes == _UNJUDGED), before, codes)
        if is_signal:
            timed.data = codes
            if has_own_time:
                timed.time = time_s
        else:
            holder.validity_timed = codes
    if hasattr(holder, "validity"):
        code = min(VALIDITY[channel.result.verdicts[channel.row]] for channel in channels)
        was_invalid = holder.validity.has_value and holder.validity.value <= _INVALID
        is_lifted |= was_invalid and code > _UNJUDGED
        holder.validity = holder.validity.value if was_invalid and code == _UNJUDGED else code
    return is_lifted
