"""What is remembered of an instrument's channels."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline.core.signature import AMPLITUDES, SHAPE

REMEMBERED_SHOTS = 40
# Larger arrays are followed in blocks of neighbouring channels, so that time and memory grow in step with their size.
_WIDEST_BLOCK = 160
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


class Sighting(NamedTuple):
    """A shot's signature, and what the shot itself says of each channel.

    Attributes
    ----------
    sound, miswired, wrong_gain
        Correct; or incorrect only by polarity or a swap, or by a gain throughout, which leave the signal intact.
    """

    amplitudes: Floats
    shapes: Floats
    sound: Mask
    miswired: Mask
    wrong_gain: Mask

    def of_rows(self, rows: slice) -> "Sighting":
        return Sighting._make(part[rows] for part in self)


@dataclass(frozen=True)
class Memory:
    """Arrays with a row per channel. They start at zero, and are changed in place.

    Each annotation gives the data type, and the shape of a row.

    Attributes
    ----------
    flagged
        Whether its last verdict was incorrect or missing.
    cleared, ever_cleared
        Whether a list called it correct in the last shot, and in any.
    shots, sound_shots
        How many shots its block has been through, and in how many of them it was sound since its history began.
    amplitudes, shapes
        Its signatures in the remembered shots. Where it was not sound, they are what the other channels implied.
    usual, precision, partners
        Fitted to those: its amplitudes, and its lines of two matrices over the channels of its block.
    gain_error, agreement
        Over its sound shots: the mean square of its estimated log gain; the mean and mean square of its correlation
        with its partners.
    standing, standing_shots
        Means of how it stands beside its neighbours, and the number of shots in them.
    presumed
        Whether its wrong gain was found beside its neighbours, for want of a sound past.
    log_gain, reversed, swapped_with
        The lasting fault that it had in the last shot. The partner of a swap is counted from the channel's own row.
    """

    flagged: Annotated[Mask, bool]
    cleared: Annotated[Mask, bool]
    ever_cleared: Annotated[Mask, bool]
    shots: Annotated[Rows, int]
    sound_shots: Annotated[Rows, int]
    amplitudes: Annotated[Floats, np.float32, REMEMBERED_SHOTS, AMPLITUDES]
    shapes: Annotated[Floats, np.float32, REMEMBERED_SHOTS, SHAPE]
    usual: Annotated[Floats, float, AMPLITUDES]
    precision: Annotated[Floats, float, _WIDEST_BLOCK]
    partners: Annotated[Floats, np.float32, _WIDEST_BLOCK]
    gain_error: Annotated[Floats, float]
    agreement: Annotated[Floats, float, 2]
    standing: Annotated[Floats, float, 8]
    standing_shots: Annotated[Rows, int]
    presumed: Annotated[Mask, bool]
    log_gain: Annotated[Floats, float]
    reversed: Annotated[Mask, bool]
    swapped_with: Annotated[Rows, int]

    @classmethod
    def blank(cls, channels: int) -> Self:
        layouts = (field.type.__metadata__ for field in fields(cls))  # type: ignore[union-attr]
        return cls(*(np.zeros((channels, *shape), dtype) for dtype, *shape in layouts))

    def __len__(self) -> int:
        return len(self.flagged)

    def blocks(self) -> Iterator[tuple[slice, Self]]:
        """The rows of each block, and a view of them."""
        count = -(-len(self) // _WIDEST_BLOCK)
        if count == 1:
            yield slice(0, len(self)), self
            return
        for start, stop in pairwise(len(self) * block // count for block in range(count + 1)):
            yield slice(start, stop), type(self)(*(held[start:stop] for held in vars(self).values()))

    def spread_over(self, channels: int, rows: Rows) -> Self:
        """The memory of a larger array, in which these channels have `rows`. It must be fitted again."""
        larger = self.blank(channels)
        for name, held in vars(self).items():
            getattr(larger, name)[rows] = held
        larger.swapped_with[rows] = rows[np.arange(len(self)) + self.swapped_with] - rows
        return larger

    def forget(self, rows: Rows | Mask) -> None:
        """Let these channels' histories begin again."""
        for held in (self.sound_shots, self.standing_shots, self.presumed, self.log_gain, self.reversed):
            held[rows] = 0
        partners = np.arange(len(self)) + self.swapped_with
        self.swapped_with[partners[rows]] = self.swapped_with[rows] = 0
