"""IMAS data as OMAS saves it in JSON."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from tdgs_pipeline.reading.formats.imas import DIAGNOSTICS
from tdgs_pipeline.reading.limits import MAX_TEXT_FILE_BYTES, LayoutError, NoShotError
from tdgs_pipeline.reading.tree import Node, Tree, child_of

# OMAS's ways to write an array, an array with uncertainties, and a number with one.
_WRAPPERS = ("__ndarray_tolist__", "__udarray_tolist_avg__", "__ufloat__")
_DIAGNOSTIC = re.compile(rf'"({"|".join(sorted(DIAGNOSTICS))})"\s*:\s*\{{')


def open_omas_json(path: Path) -> Tree:
    if path.stat().st_size > MAX_TEXT_FILE_BYTES:
        raise LayoutError(f"is over the limit of {MAX_TEXT_FILE_BYTES >> 30} GiB for text. Save it as HDF5.")
    text = path.read_text(encoding="utf-8-sig", errors="backslashreplace")
    if not _DIAGNOSTIC.search(text):
        raise NoShotError("is JSON, but holds no diagnostic as OMAS saves one.")
    tree = Tree(path)
    _add(tree, "/", json.loads(text))
    return tree


def _add(tree: Tree, path: str, value: Any) -> None:
    if isinstance(value, dict) and (wrapper := next((key for key in _WRAPPERS if key in value), None)):
        value = value[wrapper]
    if isinstance(value, list) and any(isinstance(element, dict) for element in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        tree.add_group(path)
        for key, element in value.items():
            _add(tree, child_of(path, key), element)
    elif value is not None:
        try:
            values = np.array(value)
            # Other writers put null for NaN.
            tree.add(Node.holding(path, values.astype(np.float64) if values.dtype == object else values))
        except (ValueError, TypeError):
            tree.unread[path] = "is no regular array"
