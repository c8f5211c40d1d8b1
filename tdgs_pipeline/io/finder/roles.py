"""What an array is for, told from its name, its unit and its type. One with no role may hold signals."""

from enum import StrEnum

import numpy as np

from tdgs_pipeline.io.finder.units import SECONDS, unit_of
from tdgs_pipeline.io.formats.imas import DIAGNOSTICS, ids_of
from tdgs_pipeline.io.tree import Node, Tree, child_of, name_of
from tdgs_pipeline.io.words import vocabulary, words


class Role(StrEnum):
    TIME = "time axis"
    TEXT = "text"
    SCALAR = "single value"
    EMPTY = "empty"
    NOT_REAL = "not real numbers"
    DIMENSIONS = "more than two dimensions"
    ERROR = "error bars"
    FLAG = "validity or labels"
    GEOMETRY = "geometry or calibration"
    ACTUATOR = "actuator"
    LONE = "lone series"
    DERIVED = "not a measurement by channel"


GENERIC = vocabulary("data value values signal signals zdata ydata y raw")
TIME_WORDS = vocabulary("t time times timebase timestamp timestamps tb tt tv tvec taxis xdata")
_SURE_TIME = vocabulary("time times timebase timestamp timestamps xdata")
_ERROR = vocabulary("error errors err errs errorbar errorbars sigma std stdev stddev uncertainty uncertainties unc")
_FLAG = vocabulary("valid validity invalid flag flags mask quality status qc incorrect planted")
_GEOMETRY = vocabulary(
    """geometry geom position positions pos location locations coords coordinates radius radii rho sight los
    calibration etendue weights frequency frequencies harmonic depth distance"""
)
_ACTUATOR = vocabulary("pf ipf tf itf cs ics oh ioh nbi pnbi ecrh icrh icrf lhcd gas valve puff rmp icoil actuators")
# These mean something only as a whole name: `phi` is an angle, but `phi_float` is a potential.
_COORDINATE = vocabulary("r z phi theta psi angle angles freq freqs rmaj major minor tor pol norm channel")
_WHOLE_NAMES = {
    Role.ERROR: vocabulary("var variance noise sd"),
    Role.FLAG: vocabulary("good bad ok label labels"),
    Role.GEOMETRY: vocabulary("gain gains offset offsets scale calib wavelength wavelengths"),
    Role.LONE: vocabulary("ip plasmacurrent diamagneticflux"),
    Role.DERIVED: vocabulary("equilibrium efit coreprofiles edgeprofiles coresources coretransport spectrogram"),
    Role.ACTUATOR: vocabulary("pfactive pfpassive pulseschedule eclaunchers icantennas lhantennas"),
}
_LENGTHS = vocabulary("m cm mm")
_ANGLES = vocabulary("rad deg degree degrees ghz")
_CURRENTS = vocabulary("a ka ma amp amps")
_SENSING_COILS = vocabulary("rogowski saddle mirnov pickup probe")
_TITLES = ("standardname", "longname", "name")
_HEAD = 32


def role_of(node: Node, tree: Tree) -> Role | None:
    if node.is_text:
        return Role.TEXT
    if node.size < 2:
        return Role.SCALAR if node.size else Role.EMPTY
    if not node.is_real:
        return Role.FLAG if node.dtype.kind == "b" else Role.NOT_REAL
    if node.ndim > 2:
        return Role.DIMENSIONS
    if _is_time(node):
        return Role.TIME
    if "flagvalues" in node.attrs or "flagmasks" in node.attrs:
        return Role.FLAG
    return _role_by_path(node, tree) or _role_in_ids(node, tree)


def role_by_name(name: str, unit: str = "") -> Role | None:
    said = words(name)
    if not _ERROR.isdisjoint(said) or name.lower().endswith(("err", "error")):
        return Role.ERROR
    if not _FLAG.isdisjoint(said):
        return Role.FLAG
    if not _GEOMETRY.isdisjoint(said) and not {"high", "low"} & set(said):
        return Role.GEOMETRY
    if said and _COORDINATE.issuperset(said) and said != ("channel",) and unit in {"", *_ANGLES}:
        return Role.GEOMETRY
    subject = [word for word in said if word not in ("i", "p", "current")]
    if subject and subject[0] in _ACTUATOR and _SENSING_COILS.isdisjoint(said):
        return Role.ACTUATOR
    return _role_by_whole_name(name)


def rises(line: Node) -> bool:
    """Whether a series starts as a time would: never falling, and not constant."""
    steps = np.diff(line[:_HEAD].astype(np.float64))
    steps = steps[np.isfinite(steps)]
    return bool(len(steps) and steps.min() >= 0 and steps.max() > 0)


def is_ramp(line: Node) -> bool:
    """Whether a series starts in even steps upward, as no measurement does."""
    if line.size < _HEAD:
        return False
    steps = np.diff(line[:_HEAD].astype(np.float64))
    return bool(np.isfinite(steps).all() and steps.min() > 0.8 * steps.max() > 0)


def rising_axes(node: Node) -> list[int]:
    """The axes along which a stored time runs. Its first lines may be those of empty channels."""
    if node.ndim == 1:
        return [0] if rises(node) else []
    corner = Node.holding(node.path, node[:_HEAD, :_HEAD].astype(np.float64))
    return [
        axis
        for axis, lines in enumerate((corner.transposed(), corner))
        if any(rises(lines.part((row, slice(None)))) for row in range(lines.shape[0]))
    ]


def _is_time(node: Node) -> bool:
    said, whole = words(node.name), "".join(words(node.name))
    if whole in _SURE_TIME or node.attrs.get("axis") == "T" or "time" in (node.attrs.get(key) for key in _TITLES):
        return True
    hinted = not TIME_WORDS.isdisjoint(said) or "time" in whole or name_of(node.group).lower() in _SURE_TIME
    if unit := unit_of(node):
        hinted = unit in SECONDS or (hinted and "time" in whole)
    if not hinted:
        return False
    # A temperature is also called T, and may rise.
    if said[:1] == ("t",) and not unit and node.name != "t" and not node.name.endswith(tuple(SECONDS)):
        return is_ramp(node.part((0,) * (node.ndim - 1) + (slice(None),)))
    return bool(rising_axes(node)) if node.ndim == 1 else _rises_throughout(node)


def _rises_throughout(node: Node) -> bool:
    corner = node[:_HEAD, :_HEAD].astype(np.float64)
    steps = np.diff(corner, axis=int(np.argmax(node.shape)))
    return bool((steps > 0).any() and not (steps <= 0).any())


def _role_by_path(node: Node, tree: Tree) -> Role | None:
    unit = unit_of(node)
    *groups, name = node.path[1:].split("/")
    said = {word for step in (*groups[-3:], name) for word in words(step)}
    is_current = unit in _CURRENTS or said & {"i", "current", "currents"}
    if is_current and said & {"coil", "coils", "circuit", "supply"} and _SENSING_COILS.isdisjoint(said):
        return Role.ACTUATOR
    if unit in _LENGTHS or (node.ndim == 2 and words(name)[:1] in (("r",), ("z",)) and len(words(name)) > 1):
        return Role.GEOMETRY
    if name in ("z", "Z"):  # a height beside r, but the data beside x and y
        beside_r = any(child_of(node.group, other) in tree.nodes for other in "rR")
        return Role.GEOMETRY if beside_r else _role_by_groups(groups)
    if groups and name.lower() in GENERIC and (role := role_by_name(groups[-1], unit)):
        return role
    return role_by_name(name, unit) or _role_by_groups(groups)


def _role_by_groups(groups: list[str]) -> Role | None:
    """A group's name counts only whole: `good_shots` and `gas_scan` hold signals."""
    for group in groups:
        whole = "".join(words(group))
        if whole in _ERROR or whole in _GEOMETRY or whole in _ACTUATOR or whole in ("flags", "validity", "masks"):
            return role_by_name(whole) or Role.FLAG
        if whole in ("lineofsight", "deltaposition"):
            return Role.GEOMETRY
        if any(whole in _WHOLE_NAMES[role] for role in (Role.LONE, Role.DERIVED, Role.ACTUATOR)):
            return _role_by_whole_name(group)
    return None


def _role_by_whole_name(name: str) -> Role | None:
    whole = "".join(words(name))
    return next((role for role, names in _WHOLE_NAMES.items() if whole in names), None)


def _role_in_ids(node: Node, tree: Tree) -> Role | None:
    """In IMAS only a diagnostic measures, and what it measures is one series called `data`."""
    ids = ids_of(node.path, tree)
    return None if not ids or (ids in DIAGNOSTICS and node.name == "data" and node.ndim == 1) else Role.DERIVED
