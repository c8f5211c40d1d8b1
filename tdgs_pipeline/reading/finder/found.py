"""An array of channels as the finder sees it, before any sample is read."""

from dataclasses import dataclass, field

from tdgs_pipeline.core.shot import Samples
from tdgs_pipeline.reading.clock import Clock
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import Node

MIN_CHANNELS = 3
MIN_UNTIMED_SAMPLES = 32


@dataclass(frozen=True, eq=False)
class Found:
    """Channels, each on its own clock.

    Attributes
    ----------
    home
        The path of the matrix, or of the group that holds all the series.
    nodes
        The one (channel, time) matrix, or per channel its series or None.
    own_paths
        For series, per channel the path that is that channel's alone.
    clocks
        Per channel; all None if the file gives no time.
    left_out
        The columns of a table that are not channels.
    groups
        The channels of each diagnostic, if a table holds several.
    doubts
        What had to be assumed. The user is warned of each.
    """

    name: str
    home: str
    channels: tuple[str, ...]
    samples: Samples
    clocks: tuple[Clock | None, ...]
    nodes: tuple[Node | None, ...]
    own_paths: tuple[str, ...] = ()
    is_time_first: bool = False
    left_out: tuple[str, ...] = ()
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()

    @property
    def is_timed(self) -> bool:
        return any(self.clocks)


class UntimedError(LayoutError):
    """Something that may be an array of channels has no time. `near_miss` is a time that is almost long enough."""

    def __init__(self, message: str, near_miss: str = "") -> None:
        super().__init__(message)
        self.near_miss = near_miss


def mismatch(node: Node, time: Node) -> UntimedError:
    length = min(node.shape, key=lambda size: abs(size - max(time.shape)))
    return UntimedError(
        f"{node.path} has {length:,} samples but {time.path} has {max(time.shape):,}. "
        "Export both over the same interval.",
        time.path if max(time.shape) / 2 <= length <= 2 * max(time.shape) else "",
    )
