"""IMAS data, brought to the one form that OMAS writes: `/ece/channel/0/t_e/data`.

The HDF5 back end and netCDF keep each quantity of all channels in one padded array, with the true shapes beside it.
"""

import math
import re
from dataclasses import replace

import numpy as np

from tdgs_pipeline.core.words import vocabulary
from tdgs_pipeline.reading.limits import MAX_OBJECTS, LayoutError
from tdgs_pipeline.reading.tree import ALL, Node, Tree, child_of, groups_above, name_of, parent_of

DIAGNOSTICS = vocabulary(
    """barometry bolometer bremsstrahlung_visible charge_exchange ece hard_x_rays interferometer langmuir_probes
    magnetics mse neutron_diagnostic polarimeter reflectometer_fluctuation refractometer soft_x_rays spectrometer_uv
    spectrometer_visible thomson_scattering"""
)
MAX_ENERGY_BANDS = 64
_PER_CHANNEL = {"data", "time", "name", "identifier", "validity", "validity_timed"}
_BY_ENERGY_BAND = re.compile(r"/channel/\d+/(brightness|power|radiance)/data$")
_DOTTED = re.compile(r"/\w+\.[\w.]+")


def ids_name(group: str) -> str:
    """The kind of IDS, without the number of its occurrence."""
    return re.sub(r"_\d+$", "", name_of(group))


def ids_of(path: str, tree: Tree) -> str:
    """The kind of IDS that a path lies in, or ""."""
    marked = (tree.groups.get(group, {}).get("ids") for group in (path, *groups_above(path)))
    return next(filter(None, marked), "")


def unpack_imas(tree: Tree) -> None:
    """Unpack every IDS in the tree, and give its group the attribute `ids`."""
    if tree.groups["/"].get("conventions") == "IMAS":
        for group in [group for group in tree.groups if re.fullmatch(r"/\w+/\d+", group)]:
            arrays = tree.take(group)
            del tree.groups[group]
            ids = parent_of(group) if name_of(group) == "0" else f"{parent_of(group)}_{name_of(group)}"
            _unpack(tree, ids, _named_as_in_hdf5(arrays), reversed_axes=False)
    for group in {node.group for node in tree.nodes.values() if node.name.startswith("ids_properties&")}:
        _unpack(tree, group, tree.take(group), reversed_axes=True)
    if any(_DOTTED.fullmatch(path) and path[1:].partition(".")[0] in DIAGNOSTICS for path in tree.nodes):
        for name, node in tree.take("/").items():  # OMAS's own netCDF
            tree.add(replace(node, path="/" + name.replace(".", "/"), dims=()))
    for group in list(tree.groups):
        if top := _ids_holding(group):
            tree.groups[top] = {**tree.groups[top], "ids": ids_name(top)}
    for node in [node for node in tree.nodes.values() if node.ndim == 2 and _BY_ENERGY_BAND.search(node.path)]:
        if 1 < node.shape[0] <= MAX_ENERGY_BANDS:
            del tree.nodes[node.path]
            for band in range(node.shape[0]):
                tree.add(node.part((band, ALL), f"{node.group}/band_{band}/data"))


def _ids_holding(group: str) -> str | None:
    """OMAS may leave `ids_properties` out. Its `channel/0/QUANTITY` below a diagnostic's name is as sure a sign."""
    if name_of(group) == "ids_properties":
        return parent_of(group)
    above = list(groups_above(group))
    return above[2] if len(above) > 3 and name_of(above[0]) == "0" and ids_name(above[2]) in DIAGNOSTICS else None


def _named_as_in_hdf5(arrays: dict[str, Node]) -> dict[str, Node]:
    """From `channel.t_e.data:shape` to `channel[]&t_e&data_SHAPE`."""
    structures = {name.rsplit(".", depth)[0] for name in arrays for depth in range(1, name.count(".") + 1)}
    repeated = structures & {name_of(dim).removesuffix(":i") for node in arrays.values() for dim in node.dims}
    renamed = {}
    for name, node in arrays.items():
        if name in structures:
            continue
        quantity = name.removesuffix(":shape")
        steps = quantity.split(".")
        marked = "&".join(step + "[]" * (".".join(steps[: at + 1]) in repeated) for at, step in enumerate(steps))
        suffix = "" if quantity == name else "&AOS_SHAPE" if quantity in repeated else "_SHAPE"
        renamed[marked + suffix] = replace(node, dims=())
    return renamed


def _unpack(tree: Tree, ids: str, arrays: dict[str, Node], reversed_axes: bool) -> None:
    tree.add_group(child_of(ids, "ids_properties"))
    for name, node in arrays.items():
        depth = name.count("[]")
        if name.endswith("_SHAPE"):
            continue
        path = child_of(ids, name.replace("[]", "/*").replace("&", "/"))
        if not 0 < depth <= node.ndim or ids_name(ids) not in DIAGNOSTICS or name_of(path) not in _PER_CHANNEL:
            tree.add(replace(node, path=path))
            continue
        if math.prod(node.shape[:depth]) > MAX_OBJECTS:
            raise LayoutError(f"{path} has more elements than the limit of {MAX_OBJECTS:,}.")
        shapes = _small(arrays.get(f"{name}_SHAPE"))
        counts = _small(arrays.get(name[: name.rindex("[]")] + "[]&AOS_SHAPE"))
        for element in np.ndindex(node.shape[:depth]):
            if counts is not None and element[-1] >= counts[element[:-1]].item():
                continue
            shape = node.shape[depth:] if shapes is None else shapes[element].tolist()
            lengths = (slice(0, max(length, 0)) for length in shape)
            part = node.part((*element, *lengths), path.replace("*", "{}").format(*element))
            tree.add(part.transposed() if reversed_axes and part.ndim > 1 else part)


def _small(node: Node | None) -> np.ndarray | None:
    return node[()] if node and node.size <= 8 * MAX_OBJECTS else None
