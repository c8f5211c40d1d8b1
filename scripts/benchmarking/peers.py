"""Existing detectors of bad channels, set up to do their best on physical signals.

A peer takes a `Recording`, prepares what it needs, and returns the library's own call with nothing left to prepare.
The speed benchmark times only that call. It returns the rows that it flags.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import mne
import numpy as np
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyprep import NoisyChannels
from scipy import signal, stats

mne.set_log_level("ERROR")
logging.getLogger("pyprep").setLevel(logging.ERROR)

EEG_VOLTS = 20e-6
Call = Callable[[], Sequence[int]]


@dataclass(frozen=True)
class Recording:
    """The channels that vary, made to look like EEG. `rows` are their places in the original array."""

    volts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, signals: np.ndarray, equalised: bool = False) -> "Recording":
        """One gain for the whole array keeps relative amplitudes; `equalised` gives every channel the same."""
        filled = np.array([_without_gaps(trace) for trace in signals], dtype=np.float64)
        rows = np.flatnonzero(np.ptp(filled, axis=1))
        centred = filled[rows] - filled[rows].mean(axis=1, keepdims=True)
        sizes = centred.std(axis=1, keepdims=True)
        return cls(centred * (EEG_VOLTS / (sizes if equalised else np.median(sizes))), rows)

    @property
    def rate_hz(self) -> float:
        """A nominal rate at which the record lasts about 40 s, within the rates that pyprep's tests work at."""
        return float(np.clip(self.volts.shape[1] // 40, 125, 2500))

    def high_passed(self) -> "Recording":
        sections = signal.butter(3, 1, "highpass", fs=self.rate_hz, output="sos")
        return Recording(signal.sosfiltfilt(sections, self.volts), self.rows)

    def raw(self) -> mne.io.RawArray:
        """Channels are named by their position."""
        return mne.io.RawArray(self.volts, mne.create_info(len(self.volts), self.rate_hz, "eeg"))


def pyprep(recording: Recording, high_pass: bool = False, lenient: bool = False) -> Call:
    """`lenient` leaves out the test of EEG spectra, and wants half the windows uncorrelated, not 1%."""
    raw = recording.raw()
    window_s = min(1, max(25, raw.n_times // 4) / recording.rate_hz)

    def call() -> list[int]:
        finder = NoisyChannels(raw, do_detrend=high_pass, random_state=0, ransac=False)
        finder.find_bad_by_deviation()
        finder.find_bad_by_hfnoise()
        finder.find_bad_by_correlation(window_s, frac_bad=0.5 if lenient else 0.01)
        if not lenient:
            finder.find_bad_by_PSD()
        return list(map(int, finder.get_bads()))

    return call


def mne_lof(recording: Recording, high_pass: bool = False) -> Call:
    raw = (recording.high_passed() if high_pass else recording).raw()
    neighbours = int(np.clip(len(recording.rows) // 2, 2, 20))
    return lambda: list(map(int, mne.preprocessing.find_bad_channels_lof(raw, neighbours)))


def mne_amplitude(recording: Recording) -> Call:
    """MNE has no default limits. Ours: no change at all, or ten times the typical channel's 99th-percentile step."""
    raw = recording.raw()
    peak = 10 * float(np.median(np.percentile(np.abs(np.diff(recording.volts)), 99, axis=1)))
    limits = {"peak": peak, "flat": 0.0, "min_duration": 5 / recording.rate_hz}
    return lambda: list(map(int, mne.preprocessing.annotate_amplitude(raw, **limits)[1]))


def pyod(recording: Recording, method: str, high_pass: bool = False) -> Call:
    """PyOD flags a fixed 10% by default, which suits no real shot; here a score's robust z must pass 3.5."""
    microvolts = (recording.high_passed() if high_pass else recording).volts * 1e6
    if method == "KNN":
        detector, points = KNN(n_neighbors=int(np.clip(len(microvolts) // 3, 1, 5))), microvolts
    else:
        detector, points = ECOD() if method == "ECOD" else IForest(random_state=0), _summaries(microvolts)

    def call() -> list[int]:
        scores = detector.fit(points).decision_scores_
        limit = np.median(scores) + 3.5 * stats.median_abs_deviation(scores, scale="normal")
        return np.flatnonzero(scores > limit).tolist()

    return call


def flags(signals: np.ndarray, peer: Callable[[Recording], Call], equalised: bool) -> np.ndarray:
    """A peer's verdicts. It is given the credit for constant and empty channels, which it never sees."""
    recording = Recording.of(signals, equalised)
    flagged = np.ones(len(signals), dtype=bool)
    flagged[np.delete(recording.rows, peer(recording)())] = False
    return flagged


def variants() -> dict[tuple[str, str], Callable[[np.ndarray], np.ndarray]]:
    """Every detector in every setting that we try, by (detector, setting)."""
    found = {("MNE amplitude", "plain"): partial(flags, peer=mne_amplitude, equalised=False)}
    peers = [
        ("pyprep", "", pyprep),
        ("pyprep", "equalised", pyprep),
        ("pyprep", "lenient", partial(pyprep, lenient=True)),
        ("MNE LOF", "", mne_lof),
        ("MNE LOF", "equalised", mne_lof),
        ("PyOD KNN", "equalised", partial(pyod, method="KNN")),
        *((f"PyOD {method}", "", partial(pyod, method=method)) for method in ("KNN", "IForest", "ECOD")),
    ]
    for (name, setting, peer), high_pass in product(peers, (False, True)):
        label = ", ".join(filter(None, [setting, "high-passed" * high_pass])) or "plain"
        found[name, label] = partial(flags, peer=partial(peer, high_pass=high_pass), equalised=setting == "equalised")
    return found


def _without_gaps(trace: np.ndarray) -> np.ndarray:
    present = np.flatnonzero(np.isfinite(trace))
    if len(present) == len(trace):
        return trace
    return np.interp(np.arange(len(trace)), present, trace[present]) if len(present) else np.zeros(len(trace))


def _summaries(traces: np.ndarray) -> np.ndarray:
    """Per channel: size, roughness, spikiness, and its best and median correlation with the others."""
    size = traces.std(axis=1)
    agreement = np.abs(np.corrcoef(traces)) * (1 - np.eye(len(traces)))
    character = np.log([size, np.diff(traces).std(axis=1) / size, stats.kurtosis(traces, axis=1, fisher=False)])
    return np.nan_to_num(np.column_stack([*character, agreement.max(axis=1), np.median(agreement, axis=1)]))
