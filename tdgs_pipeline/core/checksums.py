"""What ties a person's decision to a channel and its samples."""

import base64
import hashlib
import zlib

import numpy as np

from tdgs_pipeline.core.excerpt import tiles
from tdgs_pipeline.core.shot import Shot

CHECKSUM_LETTERS = 6


def channel_checksums(shot: Shot) -> list[str]:
    """A checksum of each channel's name and of all the samples that it has.

    It does not depend on the window, the file, or the other channels of the array. Stored reviews rely on its value.
    """
    sums = [0] * len(shot.channels)
    for rows, columns in tiles(shot.samples):
        with np.errstate(over="ignore"):
            block = np.ascontiguousarray(shot.read(rows, columns), dtype="<f4")
        for row, values in enumerate(block, rows.start):
            present = np.isfinite(values)
            sums[row] = zlib.crc32((values if present.all() else values[present]).data, sums[row])
    return [text_checksum(f"{total} {name}") for total, name in zip(sums, shot.channels, strict=True)]


def text_checksum(text: str) -> str:
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).digest()
    return base64.urlsafe_b64encode(digest)[:CHECKSUM_LETTERS].decode()
