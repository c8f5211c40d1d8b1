"""IMAS data, brought to the one form that OMAS writes: `/ece/channel/0/t_e/data`.

The HDF5 back end and netCDF keep each quantity of all channels in one padded array, with the true shapes beside it.
"""

import math
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from tdgs_pipeline.core.words import vocabulary
from tdgs_pipeline.reading.limits import MAX_OBJECTS, LayoutError
from tdgs_pipeline.reading.tree import ALL, Node, Tree, child_of, groups_above, name_of, parent_of

# What each diagnostic measures, channel by channel, in versions 3 and 4 of the data dictionary. `*` counts the channels
# and `#` anything else. The dictionary does not tell measurements from settings, fits and positions.
MEASURED = {
    "barometry/gauge/*": "pressure",
    "bolometer/channel/*": "power",
    "bolometer/camera/#/channel/*": "power",
    "bremsstrahlung_visible/channel/*": "intensity radiance_spectral zeff_line_average",
    "calorimetry/cooling_loop/*": "temperature_in temperature_out mass_flow",
    "calorimetry/group/#/component/*": "power energy_cumulated temperature_in temperature_out mass_flow",
    "charge_exchange/channel/*": """t_i_average zeff zeff_line_average momentum_tor momentum_phi ion/#/t_i
        ion/#/velocity_tor ion/#/velocity_phi ion/#/velocity_pol ion/#/n_i_over_n_e ion_fast/#/radiance bes/radiances
        bes/doppler_shift bes/lorentz_shift spectrum/#/processed_line/#/radiance
        spectrum/#/processed_line/#/intensity""",
    "ece/channel/*": "t_e t_e_voltage t_radiation t_radiation_x t_radiation_o voltage_t_radiation",
    "hard_x_rays/channel/*": "radiance",
    "interferometer/channel/*": "n_e_line n_e_line_average path_length_variation wavelength/#/phase_corrected",
    "langmuir_probes/embedded/*": """v_floating v_plasma t_e n_e t_i j_i_parallel ion_saturation_current j_i_saturation
        heat_flux_parallel fluence""",
    "magnetics/flux_loop/*": "flux voltage",
    **{f"magnetics/{kind}_probe/*": "field voltage" for kind in ("bpol", "b_field_pol", "b_field_tor", "b_field_phi")},
    "magnetics/rogowski_coil/*": "current",
    "magnetics/shunt/*": "voltage",
    "mse/channel/*": "polarisation_angle polarization_angle",
    "neutron_diagnostic/detector/*": "mode/#/counting mode/#/brightness mode/#/neutron_flux",
    "operational_instrumentation/sensor/*": "length acceleration strain temperature",
    "polarimeter/channel/*": "faraday_angle ellipticity",
    "reflectometer_fluctuation/channel/*": """phase amplitude raw_signal/i_component raw_signal/q_component
        fluctuations_level/dn_e_over_n_e doppler/shift doppler/velocity_pol doppler/e_field_radial""",
    "refractometer/channel/*": "n_e_line bandwidth/#/phase bandwidth/#/n_e_line",
    "soft_x_rays/channel/*": "brightness power",
    "spectrometer_mass/channel/*": "current pressure_partial",
    "spectrometer_uv/channel/*": "processed_line/#/radiance processed_line/#/intensity",
    "spectrometer_visible/channel/*": """grating_spectrometer/processed_line/#/radiance
        grating_spectrometer/processed_line/#/intensity filter_spectrometer/output_voltage
        filter_spectrometer/photoelectric_voltage filter_spectrometer/photon_count""",
    "thomson_scattering/channel/*": "t_e n_e",
}
# Per quantity, with `#` for every index, the number of steps from the IDS down to its channel.
_CHANNEL_DEPTH = {
    f"{channel.replace('*', '#')}/{quantity}": channel.count("/")
    for channel, quantities in MEASURED.items()
    for quantity in quantities.split()
}
DIAGNOSTICS = frozenset(channel.partition("/")[0] for channel in MEASURED) | vocabulary(
    "focs reflectometer_profile spectrometer_x_ray_crystal"
)
# Unless the time is homogeneous, a quantity's is the nearest of these.
TIME_NAMES = ("time", "counting/time")
MAX_BANDS = 64
_PER_CHANNEL = {"data", "time", "name", "identifier", "validity", "validity_timed"}
_INDEX = re.compile(r"(?<=/)(?:\d+|\*)(?=/|$)")
_DOTTED = re.compile(r"/\w+\.[\w.]+")


def ids_name(group: str) -> str:
    """The kind of IDS, without the number of its occurrence."""
    return re.sub(r"_\d+$", "", name_of(group))


def ids_of(path: str, tree: Tree) -> str:
    """The kind of IDS that a path lies in, or ""."""
    marked = (tree.groups.get(group, {}).get("ids") for group in (path, *groups_above(path)))
    return next(filter(None, marked), "")


def unpack_imas(tree: Tree) -> None:
    """Unpack every IDS in the tree, and give its group the attribute `ids`.

    Each measured series gets its time as its dimension, and its channel's group as the attribute `channelpath`.
    """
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
    tops = {top for group in tree.groups if (top := _ids_holding(group))}
    for top in tops:
        tree.groups[top] = {**tree.groups[top], "ids": ids_name(top)}
    by_top = defaultdict(list)
    for node in tree.nodes.values() if tops else ():
        if node.is_real and node.size and (top := next(filter(tops.__contains__, groups_above(node.path)), None)):
            by_top[top].append(node)
    for top, nodes in by_top.items():
        _declare(tree, top, nodes)


def _declare(tree: Tree, ids: str, nodes: list[Node]) -> None:
    stated = tree.nodes.get(child_of(ids, "ids_properties/homogeneous_time"))
    is_homogeneous = stated is not None and stated.size == 1 and stated[()] == 1
    # Where one channel has several energy bands, the one band of another is its first.
    banded = {_quantity(ids, node.path) for node in nodes if node.ndim == 2 and node.shape[0] > 1}
    for node in nodes:
        depth = _CHANNEL_DEPTH.get(quantity := _quantity(ids, node.path))
        is_measured = depth and (node.ndim == 1 or (node.ndim == 2 and node.shape[0] <= MAX_BANDS))
        if not is_measured and not quantity.endswith("validity_timed"):
            continue
        local_times = (child_of(group, name) for group in groups_above(node.path) for name in TIME_NAMES)
        paths = [child_of(ids, "time")] * bool(is_homogeneous) + list(local_times)
        time = next((time for time in map(tree.nodes.get, paths) if time and time.shape == node.shape[-1:]), None)
        if time:
            tree.nodes[time.path] = replace(time, attrs={**time.attrs, "axis": "T", "units": "s"})
        node = replace(node, dims=("",) * (node.ndim - 1) + (time.path if time else "",))
        if depth:
            channel_path = child_of(ids, "/".join(node.path.removeprefix(child_of(ids, "")).split("/")[:depth]))
            node = replace(node, attrs={**node.attrs, "channelpath": channel_path})
        tree.nodes[node.path] = node
        if depth and quantity in banded:
            del tree.nodes[node.path]
            for band in range(node.shape[0] if node.ndim == 2 else 1):
                index = (band, ALL) if node.ndim == 2 else (ALL,)
                tree.add(node.part(index, f"{node.path.removesuffix('/data')}/band_{band}/data"))


def _quantity(ids: str, path: str) -> str:
    return ids_name(ids) + _INDEX.sub("#", path.removeprefix(ids)).removesuffix("/data")


def _ids_holding(group: str) -> str | None:
    """OMAS may leave `ids_properties` out. Its `channel/0` below a diagnostic's name is as sure a sign."""
    if name_of(group) == "ids_properties":
        return parent_of(group)
    if not name_of(group).isdecimal():
        return None
    top = parent_of(parent_of(group))
    is_channel = f"{ids_name(top)}/{name_of(parent_of(group))}/*" in MEASURED or name_of(parent_of(group)) == "camera"
    return top if is_channel and name_of(group) == "0" and ids_name(top) in DIAGNOSTICS else None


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
        is_wanted = name_of(path) in _PER_CHANNEL or _quantity(ids, path) in _CHANNEL_DEPTH
        if not 0 < depth <= node.ndim or ids_name(ids) not in DIAGNOSTICS or not is_wanted:
            tree.add(replace(node, path=path))
            continue
        if math.prod(node.shape[:depth]) > MAX_OBJECTS:
            raise LayoutError(f"{path} has more elements than the limit of {MAX_OBJECTS:,}.")
        shapes = _small(arrays.get(f"{name}_SHAPE"))
        counts = _small(arrays.get(name[: name.rindex("[]")] + "[]&AOS_SHAPE"))
        is_rows = node.ndim == depth + 1
        matrices = {outer: node.part((*outer, ALL, ALL)) for outer in np.ndindex(node.shape[: depth - 1]) if is_rows}
        for element in np.ndindex(node.shape[:depth]):
            if counts is not None and element[-1] >= counts[element[:-1]].item():
                continue
            shape = node.shape[depth:] if shapes is None else shapes[element].tolist()
            lengths = (slice(0, max(length, 0)) for length in shape)
            part = node.part((*element, *lengths), path.replace("*", "{}").format(*element))
            part = replace(part, row_of=(matrices[element[:-1]], element[-1])) if is_rows else part
            tree.add(part.transposed() if reversed_axes and part.ndim > 1 else part)


def _small(node: Node | None) -> np.ndarray | None:
    return node[()] if node and node.size <= 8 * MAX_OBJECTS else None
