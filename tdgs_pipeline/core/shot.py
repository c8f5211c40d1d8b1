"""One array of channels in one discharge."""

import hashlib
import math
import reprlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdgs_pipeline.core.errors import InputError, UsageError
from tdgs_pipeline.core.timebase import StoredTime, TimeBase, UniformTime, extent_text

MAX_CHANNELS = 8192
BLOCK_SAMPLES = 1 << 22
# Times closer than this share of a step are the same instant. Stored times are rounded, often to float32.
SAME_INSTANT = 0.02
_SEARCH_BLOCK = 4096


class Samples(Protocol):
    """A (channel, time) array whose blocks are read on demand."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def grain(self) -> tuple[int, int]:
        """The smallest (channels, samples) block that is cheap to read: a chunk, a row, or one instant."""

    def read(self, rows: slice, columns: slice) -> Any:
        """Real values in physical units, not finite where absent, with any strides. Callers must not write to them."""


@dataclass(frozen=True, eq=False)
class ArraySamples:
    """Samples in memory: a NumPy array, or a tensor on any device."""

    values: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @property
    def grain(self) -> tuple[int, int]:
        strides = self.values.strides if isinstance(self.values, np.ndarray) else self.values.stride()
        return (self.shape[0], 1) if abs(strides[0]) < abs(strides[1]) else (1, 1)

    def read(self, rows: slice, columns: slice) -> Any:
        return self.values[rows, columns]


@dataclass(frozen=True)
class Forgotten:
    """The samples of a record of which only the shape is left."""

    shape: tuple[int, int]
    grain: tuple[int, int] = (1, 1)

    def read(self, rows: slice, columns: slice) -> Any:
        raise InputError("The samples of this shot were not kept.")


@dataclass(frozen=True, eq=False)
class _Blanked:
    """`source`, with NaN in some rows."""

    source: Samples
    rows: frozenset[int]

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def grain(self) -> tuple[int, int]:
        return self.source.grain

    def read(self, rows: slice, columns: slice) -> Any:
        block = self.source.read(rows, columns)
        blank = [at for at, row in enumerate(range(self.shape[0])[rows]) if row in self.rows]
        if blank:
            block = block * 1.0  # a copy in floats, of an array or a tensor
            block[blank] = np.nan
        return block


@dataclass(frozen=True, eq=False)
class Shot:
    """The channels of one diagnostic in one discharge.

    Attributes
    ----------
    samples, time
        The whole record, on the source's own time base.
    window
        The half-open range of samples to judge, or None for all. Nothing outside it may influence a result.
    skipped
        The rows that the user said to skip. They keep their samples, and take no part in judging.
    """

    samples: Samples
    time: TimeBase
    channels: tuple[str, ...]
    id: str = ""
    array: str = ""
    file: str = ""
    window: tuple[int, int] | None = None
    skipped: frozenset[int] = frozenset()

    @classmethod
    def from_array(
        cls,
        signals: Any,
        time_s: ArrayLike | None = None,
        channels: Sequence[str] | None = None,
        id: str = "",
    ) -> "Shot":
        """Wrap a (channel, time) array or tensor, without copying it. Without `time_s`, time counts samples."""
        signals = _real_matrix(signals)
        count, length = signals.shape
        if count > MAX_CHANNELS:
            raise InputError(f"{count} channels are over the limit of {MAX_CHANNELS}. Is the array (time, channel)?")
        names = numbered_channels(count) if channels is None else tuple(map(str, channels))
        if len(names) != count:
            raise InputError(f"The array has {count} channels but {len(names)} names.")
        if time_s is not None and np.shape(time_s) != (length,):
            raise InputError(f"The array has {length} samples but its time has shape {np.shape(time_s)}.")
        time = UniformTime() if time_s is None else StoredTime(np.asarray(time_s))
        return cls(ArraySamples(signals), time, names, id=id)

    @property
    def span(self) -> tuple[int, int]:
        """The half-open range of samples to judge."""
        return self.window or (0, self.samples.shape[1])

    def within(self, start_s: float | None, end_s: float | None) -> "Shot":
        """This shot, judged only in a closed interval of time. Either end may be None."""
        length, (start, end) = self.samples.shape[1], self.span
        first, stop = span_within(self.time, length, *window_ends((start_s, end_s)))
        window = max(first, start), min(stop, end)
        if window[0] >= window[1]:
            covered = extent_text(self.time_at(start), self.time_at(end - 1), end - start)
            raise InputError(f"{self.array or 'The array'} runs from {covered}, with no sample in the window.")
        return replace(self, window=window)

    def without_skipped(self) -> "Shot":
        """What judging, training and repair may look at: this shot, with NaN in the skipped rows."""
        return replace(self, samples=_Blanked(self.samples, self.skipped)) if self.skipped else self

    def read(self, rows: slice = slice(None), columns: slice | None = None) -> NDArray[Any]:
        """A block as a NumPy array; by default, all that is to be judged."""
        block = self.samples.read(rows, slice(*self.span) if columns is None else columns)
        return block if isinstance(block, np.ndarray) else block.numpy(force=True)

    def time_at(self, index: int) -> float:
        return float(self.time.read(index, index + 1)[0])

    def column_blocks(self) -> Iterator[slice]:
        """Consecutive ranges of samples, each small enough to read for all channels at once."""
        start, stop = self.span
        step = max(1, BLOCK_SAMPLES // len(self.channels))
        return (slice(first, min(first + step, stop)) for first in range(start, stop, step))

    def fingerprint(self) -> str:
        """Recognises these samples under another file name or window, from a few instants across the record."""
        length = self.samples.shape[1]
        instants = self.read(columns=slice(0, length, max(1, length // 64)))
        return hashlib.sha256(np.nan_to_num(instants.astype(np.float64)).tobytes()).hexdigest()[:16]


def window_ends(window: Any) -> tuple[float | None, float | None]:
    """The first and last time of a window, from whatever a caller gave as one."""
    try:
        first, last = (None if end is None else float(end) for end in window)
        is_valid = not isinstance(window, bytes | set | dict) and not any(isinstance(end, str) for end in window)
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid or any(end is not None and math.isnan(end) for end in (first, last)):
        given = " ".join(reprlib.repr(window).split())
        raise UsageError(
            f"`window=` takes two times, either of which may be None, such as (0.1, 0.5), but not {given}."
        )
    return first, last


def count_before(time: TimeBase, length: int, time_s: float) -> int:
    """How many of the first `length` times lie before this one."""
    blocks = range(0, length, _SEARCH_BLOCK)
    start = blocks[bisect_left(blocks, time_s, lo=1, key=lambda at: time.read(at, at + 1)[0]) - 1]
    return start + int(np.searchsorted(time.read(start, min(start + _SEARCH_BLOCK, length)), time_s))


def span_within(time: TimeBase, length: int, start_s: float | None, end_s: float | None) -> tuple[int, int]:
    """The half-open range of samples in a closed interval."""

    def count(time_s: float, side: int) -> int:
        # The slack follows the step at this place, as a record may be dense here and sparse elsewhere.
        at = count_before(time, length, time_s)
        steps = np.diff(time.read(max(at - 2, 0), min(at + 2, length)))
        return count_before(time, length, time_s + side * SAME_INSTANT * min(steps[steps > 0], default=1e-9))

    return 0 if start_s is None else count(start_s, -1), length if end_s is None else count(end_s, 1)


def numbered_channels(count: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, count + 1))


def _real_matrix(signals: Any) -> Any:
    if hasattr(signals, "is_complex"):
        real = not signals.is_complex()
        # NumPy has no bfloat16.
        signals = signals.detach().float() if str(signals.dtype) == "torch.bfloat16" else signals.detach()
    else:
        if np.ma.isMaskedArray(signals):
            signals = np.ma.filled(signals.astype(np.result_type(signals.dtype, np.float32)), np.nan)
        try:
            signals = np.asarray(signals)
        except ValueError as error:
            raise InputError("The channels differ in length. Pad them with NaN.") from error
        real = signals.dtype.kind in "fiu"
    if not real:
        raise InputError(f"Signals must be real numbers, not {signals.dtype}.")
    if signals.ndim != 2 or 0 in signals.shape:
        raise InputError(f"Signals must be a (channel, time) array with samples, not of shape {tuple(signals.shape)}.")
    return signals
