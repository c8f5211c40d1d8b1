"""What an array is for, told from its name, its unit and its type. One with no role may hold signals."""

import re
from enum import StrEnum

from tdgs_pipeline.core.words import vocabulary, words
from tdgs_pipeline.reading.finder.ramps import is_ramp, rises_strictly
from tdgs_pipeline.reading.formats.imas import DIAGNOSTICS, ids_of
from tdgs_pipeline.reading.tree import Node, Tree, child_of, name_of
from tdgs_pipeline.reading.units import SECONDS, unit_of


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
SHOT_WORDS = vocabulary("shot shots pulse pulses discharge discharges run runs")
TIME_WORDS = vocabulary("t time times timebase timestamp timestamps tb tt tv tvec taxis xdata")
SURE_TIME = vocabulary("time times timebase timebases timestamp timestamps xdata")
_TITLES = ("standardname", "longname", "name")

# One of these words anywhere in a name gives the role.
_TELLING_WORDS = {
    Role.ERROR: vocabulary(
        """error errors err errs errorbar errorbars errup errlow errlo errhi sigma std stdev stddev uncertainty
        uncertainties unc"""
    ),
    Role.FLAG: vocabulary("valid validity invalid flag flags mask masks quality status qc incorrect planted"),
    Role.GEOMETRY: vocabulary(
        """geometry geom position positions pos location locations coords coordinates radius radii rho calibration
        etendue weights frequency frequencies harmonic depth distance"""
    ),
}
# These give it only as the whole name, be it that of a group above.
_WHOLE_NAMES = {
    Role.GEOMETRY: vocabulary("lineofsight linesofsight deltaposition"),
    Role.LONE: vocabulary("ip plasmacurrent diamagneticflux"),
    Role.DERIVED: vocabulary("equilibrium efit coreprofiles edgeprofiles coresources coretransport spectrogram"),
    Role.ACTUATOR: vocabulary("pulseschedule eclaunchers icantennas lhantennas"),
}
# And these only as the whole of an array's own name.
_OWN_NAMES = {
    Role.ERROR: vocabulary("variance noise sd snr"),
    Role.FLAG: vocabulary("good bad ok used enabled label labels"),
    Role.GEOMETRY: vocabulary("gain gains offset offsets scale calib wavelength wavelengths"),
}
# A coordinate has no other words: `phi` is an angle, but `phi_float` is a potential.
_COORDINATE = vocabulary("r z phi theta psi angle angles freq freqs rmaj rres rhop rhot")
_OF_COORDINATE = _COORDINATE | vocabulary("major minor tor pol norm n res channel ghz deg m")
_ACTUATORS = vocabulary(
    """pf ipf pfcoil tf itf tfcoil cs ics oh ioh ecoil fcoil icoil rmp nbi pnbi pinj ech ecrh gyrotron icrh icrf lhcd
    gas valve puff actuator actuators heating"""
)
_OF_ACTUATORS = vocabulary("i p current currents power coil coils active passive injection")
_COILS = vocabulary("coil coils circuit supply")
_SENSORS = vocabulary("rogowski saddle mirnov pickup probe probes halo loop loops sensor sensors imaging")
_ERROR_BAR_OF = re.compile(r"(?:delta_?|d_?|e_|sig_?|var_)(.+)|(.+)_(?:sig|var|sd)")
_LENGTHS = vocabulary("m cm mm")
_COORDINATE_UNITS = vocabulary("rad deg degree degrees ghz") | {""}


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
    telling = set(said) - {"frequency"} if {"high", "low"} & set(said) else set(said)
    if role := next((role for role, known in _TELLING_WORDS.items() if known & telling), None):
        return role
    if name.lower().endswith(("err", "error")):
        return Role.ERROR
    if _COORDINATE & telling and telling <= _OF_COORDINATE and unit in _COORDINATE_UNITS:
        return Role.GEOMETRY
    subject = next((word for word in said if word not in _OF_ACTUATORS), "")
    if subject in _ACTUATORS and _SENSORS.isdisjoint(said):
        return Role.ACTUATOR
    return _listed(name, _WHOLE_NAMES) or _listed(name, _OWN_NAMES)


def _is_time(node: Node) -> bool:
    said, unit = words(node.name), unit_of(node)
    whole = "".join(said)
    if whole in SURE_TIME or node.attrs.get("axis") == "T" or "time" in (node.attrs.get(key) for key in _TITLES):
        return True
    if unit in SECONDS or "time" in whole or name_of(node.group).lower() in SURE_TIME:
        return rises_strictly(node) or (node.ndim == 1 and unit in SECONDS and not TIME_WORDS.isdisjoint(said))
    if unit or TIME_WORDS.isdisjoint(said):
        return False
    if node.name.islower() and SECONDS.keys() >= set(said) - TIME_WORDS:
        return rises_strictly(node) or (node.name == "t" and node.ndim == 1)
    return is_ramp(node)  # a temperature is also called T or t_e, and may rise


def _role_by_path(node: Node, tree: Tree) -> Role | None:
    unit = unit_of(node)
    *groups, name = node.path[1:].split("/")
    said = {word for step in (*groups[-3:], name) for word in words(step)}
    is_coil_current = said & _COILS and (unit in ("a", "ma", "amps") or said & {"i", "current", "currents"})
    if (is_coil_current or unit == "ka") and _SENSORS.isdisjoint(said) and not _listed(name, _WHOLE_NAMES):
        return Role.ACTUATOR
    if unit in _LENGTHS or (node.ndim == 2 and name[:2].lower() in ("r_", "z_") and "eff" not in said):
        return Role.GEOMETRY
    bar = _ERROR_BAR_OF.fullmatch(name)
    if bar and node.ndim == 2 and child_of(node.group, bar[1] or bar[2]) in tree.nodes:
        return Role.ERROR  # dTe beside Te
    if name.lower() == "z":  # a height beside r, but the data beside x and y
        own = Role.GEOMETRY if any(child_of(node.group, other) in tree.nodes for other in "rR") else None
    else:
        own = role_by_name(groups[-1] if groups and name.lower() in GENERIC else name, unit)
    return own or next(filter(None, map(_role_of_group, groups)), None)


def _role_of_group(name: str) -> Role | None:
    """But for an ending as in `te_err`, a group's name counts only whole: `valid_shots` and `gas_scan` hold signals."""
    said = set(words(name))
    if not _TELLING_WORDS[Role.ERROR].isdisjoint(words(name)[-1:]):
        return Role.ERROR
    if said & _ACTUATORS and said <= _ACTUATORS | _OF_ACTUATORS:
        return Role.ACTUATOR
    return _listed(name, _TELLING_WORDS) or _listed(name, _WHOLE_NAMES)


def _listed(name: str, names: dict[Role, frozenset[str]]) -> Role | None:
    whole = "".join(words(name))
    return next((role for role, known in names.items() if whole in known), None)


def _role_in_ids(node: Node, tree: Tree) -> Role | None:
    """In IMAS only a diagnostic measures, and what it measures is one series called `data`."""
    ids = ids_of(node.path, tree)
    return None if not ids or (ids in DIAGNOSTICS and node.name == "data" and node.ndim == 1) else Role.DERIVED
