"""pandas stores in fixed format, taken from their HDF5 arrays: `pandas.read_hdf` would unpickle."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from tdgs_pipeline.reading.limits import check_array_size
from tdgs_pipeline.reading.tree import Index, Node, Tree, child_of
from tdgs_pipeline.reading.units import seconds_per_step

_TABLE = (
    "is a pandas store in table format, whose column names are pickled. If you trust the file, convert it: "
    "pandas.read_hdf(OLD, KEY).to_hdf(NEW, key=KEY, format='fixed')"
)
_PICKLED_LABELS = "is a pandas store with a MultiIndex or labels of mixed types. Give it plain labels"
_PICKLED_NONE = "N."


def unpack_pandas(tree: Tree) -> None:
    """Replace the group of each frame or series by one array, with its index and columns as coordinates."""
    for group, attrs in [(group, attrs) for group, attrs in tree.groups.items() if "pandastype" in attrs]:
        parts = tree.take(group)
        del tree.groups[group]
        labels = [parts.get(name) for name in (("axis1", "axis0") if attrs["pandastype"] == "frame" else ("index",))]
        axes = [axis for axis in labels if axis and (axis.is_real or axis.is_text)]
        if attrs["pandastype"] not in ("frame", "series"):
            tree.unread[group] = _TABLE
        elif len(axes) < len(labels):
            tree.unread[group] = _PICKLED_LABELS
        elif any("shape" in axis.attrs for axis in axes):  # how pandas marks an empty axis
            continue
        elif len(axes) == 1:
            tree.add(replace(parts["values"], path=group, dims=(_add_axis(tree, group, axes[0], "index", True),)))
        else:
            _add_frame(tree, group, parts, *axes)


def _add_frame(tree: Tree, group: str, parts: dict[str, Node], index: Node, columns: Node) -> None:
    check_array_size(group, min(index.size, columns.size), max(index.size, columns.size))
    homes: dict[object, tuple[Node, int]] = {}
    for name, block in parts.items():
        if name.endswith("_values") and block.is_real and block.ndim == 2:
            items = parts[name.replace("_values", "_items")][()].tolist()
            if str(block.attrs.get("valuetype")).startswith(("datetime64[", "timedelta64[")):
                for at in range(len(items)):
                    column = block.part((slice(None), at), child_of(group, f"time{at}"))
                    index = replace(column, attrs={"kind": block.attrs["valuetype"]})
            else:
                homes |= {item: (block, at) for at, item in enumerate(items)}
    labels = columns[()]
    labels = labels[[label in homes for label in labels.tolist()]]
    sources = [homes[label] for label in labels.tolist()]
    if not sources:
        return
    kept = replace(Node.holding(columns.path, labels), attrs=columns.attrs)
    dims = (_add_axis(tree, group, index, "index", True), _add_axis(tree, group, kept, "columns", index.is_text))
    tree.add(replace(_joined(sources), path=group, attrs={"table": True}, dims=dims))


def _joined(sources: list[tuple[Node, int]]) -> Node:
    """The columns side by side. pandas keeps those of each type in a block of their own."""
    first = sources[0][0]
    if sources == [(first, at) for at in range(first.shape[1])]:
        return first
    dtype = np.result_type(*{block.dtype for block, _ in sources})

    def fetch(index: Index) -> Any:
        rows, columns = index
        chosen = sources[columns] if isinstance(columns, slice) else [sources[columns]]
        pieces = [block[rows][..., [at for _, at in run]] for block, run in groupby(chosen, lambda source: source[0])]
        joined = np.concatenate(pieces, axis=-1, dtype=dtype)
        return joined if isinstance(columns, slice) else joined[..., 0]

    return Node(first.path, (first.shape[0], len(sources)), dtype, fetch)


def _add_axis(tree: Tree, group: str, axis: Node, default_name: str, may_be_time: bool) -> str:
    name, kind = str(axis.attrs.get("name", _PICKLED_NONE)), str(axis.attrs.get("kind"))
    path = child_of(group, default_name if name == _PICKLED_NONE or "\n" in name else name.replace("/", " "))
    if kind.startswith(("datetime64", "timedelta64")):
        dtype = np.dtype(kind.partition(",")[0].rstrip("]") + "]" if "[" in kind else f"{kind}[ns]")
        tree.add(Node(path, axis.shape, dtype, lambda index: axis[index].view(dtype)))
    else:
        # Whole numbers are mostly row numbers, with gaps where rows were dropped. Only a name can make them a time.
        is_time = may_be_time and (kind == "float" or seconds_per_step(name))
        tree.add(replace(axis, path=path, attrs={"axis": "T"} if is_time and axis.is_real else {}))
    return path
