"""What an array is for, told from its name, its unit and its type. One with no role may hold signals."""

import re
from collections import Counter
from collections.abc import Collection
from enum import StrEnum

from tdgs_pipeline.core.words import NUMBER, vocabulary, words
from tdgs_pipeline.reading.catalogue import Catalogue
from tdgs_pipeline.reading.clock import SURE_TIME
from tdgs_pipeline.reading.formats.imas import DIAGNOSTICS, ids_of
from tdgs_pipeline.reading.shapes import PLAIN_SIGNALS, is_ramp, rises_strictly
from tdgs_pipeline.reading.tree import Node, child_of, name_of
from tdgs_pipeline.reading.units import SECONDS, seconds_per, unit_of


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
    COORDINATE = "named like a coordinate"
    SETTING = "fit or setting"
    ACTUATOR = "actuator"
    LONE = "lone series"
    DERIVED = "not a measurement by channel"
    IGNORED = "ignored by the machine file"


Roles = dict[str, Role | None]
# Signals too can have such names, so the user is told of these.
DOUBTFUL = frozenset({Role.DIMENSIONS, Role.COORDINATE, Role.SETTING, Role.ACTUATOR})
GENERIC = vocabulary("data value values signal signals zdata ydata y raw")
TIME_WORDS = SURE_TIME | vocabulary("t tb tt tv tvec taxis")
CHANNEL_WORDS = vocabulary("ch chn chan chans channel channels chord chords detector detectors probe probes columns")

# One of these words anywhere in a name gives the role.
_TELLING_WORDS = {
    Role.ERROR: vocabulary(
        """error errors err errs errorbar errorbars errup errlow errlo errhi sigma std stdev stddev uncertainty
        uncertainties unc covariance chisq chisqr chisquare"""
    ),
    Role.FLAG: vocabulary("valid validity invalid flag flags mask masks quality status qc incorrect planted"),
    Role.DERIVED: vocabulary("contour contours lcfs efit equilibrium spectrogram"),
    Role.GEOMETRY: vocabulary(
        "geometry geom position positions location locations coords coordinates xyz radius radii rho etendue"
    ),
    Role.COORDINATE: vocabulary("pos frequency frequencies harmonic depth distance boundary separatrix outline"),
    Role.SETTING: vocabulary(
        """calibration weights fit fits fitted chi residual residuals reconstructed reconstruction setting settings
        setpoint setpoints set demand requested programmed reference command gain gains offset offsets threshold"""
    ),
}
# These give it only as the whole name, be it that of a group above.
_WHOLE_NAMES = {
    Role.GEOMETRY: vocabulary("lineofsight linesofsight deltaposition"),
    Role.LONE: vocabulary("ip plasmacurrent diamagneticflux"),
    Role.DERIVED: vocabulary(
        """coreprofiles edgeprofiles coresources coretransport pulseschedule eclaunchers icantennas lhantennas pfactive
        pfpassive"""
    ),
}
# And these only as the whole of an array's own name.
_ARRAY_NAMES = {
    Role.ERROR: vocabulary("variance noise sd snr"),
    Role.FLAG: vocabulary("good bad ok used enabled label labels"),
    Role.SETTING: vocabulary("scale calib wavelength wavelengths"),
}
_SENSORS = vocabulary("rogowski saddle mirnov pickup probe probes halo loop loops sensor sensors imaging")
# A coordinate has no other words: `r_major` is one, but `b_r` is a field.
_COORDINATE = vocabulary("r psi freq freqs rmaj rres rhop rhot")
_OF_COORDINATE = vocabulary("major minor tor pol norm n res ghz deg m") | CHANNEL_WORDS | _SENSORS
# These are coordinates only beside `r`. Alone, `phi` is a phase, and `z` is the data to `x` and `y`.
_BESIDE_R = vocabulary("z phi theta angle angles")
_VECTORS = vocabulary("b e v u j field velocity current force")
_ACTUATORS = vocabulary(
    """pf ipf pfcoil tf itf tfcoil cs ics oh ioh ecoil fcoil icoil rmp nbi pnbi pinj ech ecrh gyrotron icrh icrf lhcd
    gas valve puff actuator actuators heating"""
)
_OF_ACTUATORS = vocabulary("i p current currents power coil coils active passive injection")
_COILS = vocabulary("coil coils circuit supply")
_ERROR_BAR_OF = re.compile(r"(?:delta_?|d_?|e_|sig_?|var_)(.+)|(.+)_(?:sig|var|sd)")
_AXIS_LETTER = re.compile(r"(?<![a-z])(?:r|z|phi|theta|angles?)(?![a-z])", re.IGNORECASE)
_COORDINATE_UNITS = vocabulary("rad deg degree degrees ghz") | {""}


def roles_of(catalogue: Catalogue, ignored: Collection[str], time_names: Collection[str]) -> Roles:
    """`ignored` are globs, and `time_names` are what a machine file calls times."""
    nodes = catalogue.nodes
    roles = {path: _role_of(node, catalogue, time_names) for path, node in nodes.items()}
    # Of `T1` to `T12`, one that happens to ramp is a channel like the others.
    times = [path for path, role in roles.items() if role is Role.TIME and NUMBER.search(path)]
    signals = Counter(NUMBER.sub("*", path) for path, role in roles.items() if times and role is None)
    signals.subtract(NUMBER.sub("*", path) for path in times)
    roles |= {path: None for path in times if signals[NUMBER.sub("*", path)] > 0}
    for node in nodes.values():
        described = (*catalogue.referred_to(node, "coordinates"), *catalogue.referred_to(node, "ancillaryvariables"))
        for path in {*node.dims, *described} - {node.path}:
            if path in roles and (roles[path] is None or roles[path] in DOUBTFUL):
                roles[path] = Role.GEOMETRY
    if (plain := nodes.get(PLAIN_SIGNALS)) and plain.is_real and plain.ndim == 2 and plain.size:
        roles[PLAIN_SIGNALS] = None
    for node in (node for glob in ignored for path in catalogue.matching(glob) for node in catalogue.below(path)):
        if roles[node.path] is None or roles[node.path] in DOUBTFUL:
            roles[node.path] = Role.IGNORED
    return roles


def role_by_name(name: str, unit: str = "") -> Role | None:
    said = words(name)
    telling = set(said) - {"frequency", "gain"} if {"high", "low"} & set(said) else set(said)
    telling -= {"set"} if GENERIC & telling else set()  # a data set
    if role := next((role for role, known in _TELLING_WORDS.items() if known & telling), None):
        return role
    if name.lower().endswith(("err", "error")):
        return Role.ERROR
    if _COORDINATE & telling and telling <= _COORDINATE | _OF_COORDINATE and unit in _COORDINATE_UNITS:
        return Role.COORDINATE
    subject = next((word for word in said if word not in _OF_ACTUATORS), "")
    if subject in _ACTUATORS and _SENSORS.isdisjoint(said):
        return Role.ACTUATOR
    return _listed(name, _WHOLE_NAMES) or _listed(name, _ARRAY_NAMES)


def is_surely_time(node: Node) -> bool:
    """By CF's attributes, or by a name that nothing else has."""
    titles = (node.attrs.get(key) for key in ("standardname", "longname", "name"))
    return "".join(words(node.name)) in SURE_TIME or node.attrs.get("axis") == "T" or "time" in titles


def _role_of(node: Node, catalogue: Catalogue, time_names: Collection[str]) -> Role | None:
    if node.is_text:
        return Role.TEXT
    if node.size < 2:
        return Role.SCALAR if node.size else Role.EMPTY
    if not node.is_real:
        return Role.FLAG if node.dtype.kind == "b" else Role.NOT_REAL
    if "channelpath" in node.attrs:
        return None
    if node.ndim <= 2 and (node.name in time_names or _is_time(node)):
        return Role.TIME
    if "flagvalues" in node.attrs or "flagmasks" in node.attrs:
        return Role.FLAG
    role = _role_by_path(node, catalogue)
    if (role is None or role in DOUBTFUL) and (ids := ids_of(node.path, catalogue.tree)):
        return Role.SETTING if ids in DIAGNOSTICS and role is None else Role.DERIVED
    return role or (Role.DIMENSIONS if node.ndim > 2 else None)


def _is_time(node: Node) -> bool:
    if is_surely_time(node):
        return True
    said, unit = words(node.name), unit_of(node)
    if seconds_per(unit) or "time" in "".join(said) or name_of(node.group).lower() in SURE_TIME:
        return rises_strictly(node) or (node.ndim == 1 and unit in SECONDS and not TIME_WORDS.isdisjoint(said))
    if unit or TIME_WORDS.isdisjoint(said):
        return False
    if node.name.islower() and SECONDS.keys() >= set(said) - TIME_WORDS:
        return rises_strictly(node) or (node.name == "t" and node.ndim == 1)
    return is_ramp(node)  # a temperature is also called T or t_e, and may rise


def _role_by_path(node: Node, catalogue: Catalogue) -> Role | None:
    unit = unit_of(node)
    *groups, name = node.path[1:].split("/")
    subject = groups[-1] if groups and name.lower() in GENERIC else name
    named = [role_by_name(subject, unit), *map(_role_of_group, groups)]
    if sure := next((role for role in named if role and role not in DOUBTFUL), None):
        return sure
    bar = _ERROR_BAR_OF.fullmatch(name)
    if bar and node.ndim == 2 and child_of(node.group, bar[1] or bar[2]) in catalogue.nodes:
        return Role.ERROR  # dTe beside Te
    said = {word for step in (*groups[-3:], name) for word in words(step)}
    is_coil_current = said & _COILS and (unit in ("a", "ma", "amps") or said & {"i", "current", "currents"})
    if (is_coil_current or unit == "ka") and _SENSORS.isdisjoint(said):
        return Role.ACTUATOR
    if unit in ("m", "cm", "mm") or (unit in _COORDINATE_UNITS and _is_position(node, catalogue)):
        return Role.COORDINATE
    return next(filter(None, named), None)


def _is_position(node: Node, catalogue: Catalogue) -> bool:
    """As `r_ece`, or `ts_r` and `ts_phi` where there is a `ts_z`."""
    said = set(words(node.name))
    if said & _VECTORS or "eff" in said or not said & (_BESIDE_R | {"r"}):
        return False
    twins = (_AXIS_LETTER.sub(letter, node.name) for letter in ("zZ" if "r" in said else "rR"))
    has_twin = any(twin != node.name and child_of(node.group, twin) in catalogue.nodes for twin in twins)
    return has_twin or (node.ndim == 2 and node.name[:2].lower() in ("r_", "z_"))


def _role_of_group(name: str) -> Role | None:
    """But for an ending as in `te_err`, a group's name counts only whole: `valid_shots` and `gas_scan` hold signals."""
    said = set(words(name))
    if not _TELLING_WORDS[Role.ERROR].isdisjoint(words(name)[-1:]):
        return Role.ERROR
    if said & _ACTUATORS and said <= _ACTUATORS | _OF_ACTUATORS:
        return _listed(name, _WHOLE_NAMES) or Role.ACTUATOR
    return None if said & {"set", "reference"} else _listed(name, _TELLING_WORDS) or _listed(name, _WHOLE_NAMES)


def _listed(name: str, names: dict[Role, frozenset[str]]) -> Role | None:
    whole = "".join(words(name))
    return next((role for role, known in names.items() if whole in known), None)
