"""How large an input may be. Each limit is checked on declared sizes, before anything is allocated."""

from tdgs_pipeline.core.shot import MAX_CHANNELS

MAX_SAMPLES = 2_000_000_000
MAX_VALUES = 200_000_000_000
MAX_OBJECTS = 500_000
MAX_BYTES_AT_ONCE = 4 << 30
MAX_TEXT_BYTES = 4096
MAX_TEXT_FILE_BYTES = 2 << 30
MAX_LABEL_FILE_BYTES = 2 << 30
# No measurement compresses this well, so a large array that does was declared and never written.
MAX_COMPRESSION = 10_000
LARGE_BYTES = 1 << 28


class LayoutError(Exception):
    """Why a file cannot be read. It becomes an InputError once the file's name is put before it."""


class NoShotError(LayoutError):
    """The input is sound but is something else, such as notes. A search passes it over."""


def check_array_size(name: str, channels: int, samples: int) -> None:
    for count, limit, what in (
        (samples, MAX_SAMPLES, "samples per channel"),
        (channels, MAX_CHANNELS, "channels"),
        (channels * samples, MAX_VALUES, "samples in all"),
    ):
        if count > limit:
            raise LayoutError(f"{name} has {count:,} {what}, over the limit of {limit:,}.")


def check_read_at_once(what: str, size_bytes: int, advice: str = "Save it as HDF5 in smaller chunks.") -> None:
    if size_bytes > MAX_BYTES_AT_ONCE:
        raise LayoutError(
            f"{what} must be unpacked whole, and its {size_bytes:,} bytes are over the limit of "
            f"{MAX_BYTES_AT_ONCE >> 30} GiB. {advice}"
        )
