"""The id of the shot that an array belongs to."""

import re
from functools import lru_cache
from pathlib import Path

from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.words import NUMBER, as_text, folded, words
from tdgs_pipeline.reading.catalogue import Catalogue, value_of
from tdgs_pipeline.reading.formats.imas import ids_of
from tdgs_pipeline.reading.formats.opening import IMAS_MASTER
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.shapes import SHOT_WORDS
from tdgs_pipeline.reading.suggestion.roles import CHANNEL_WORDS
from tdgs_pipeline.reading.tree import child_of, groups_above, name_of, parent_of

_KEYS = [stem + end for stem in ("shot", "pulse", "discharge") for end in ("", "number", "no", "num", "nr", "id")]
_IN_IMAS = ("dataset_description/data_entry/pulse", "summary/pulse")
_CALLED_SHOT = re.compile(r"(?:shot|pulse|discharge)[ _#-]?([0-9]+)", re.IGNORECASE)
_DAY = r"(?:19|20)\d\d[-_]?(?:0[1-9]|1[0-2])[-_]?[0-3]\d"
_DAY_AND_PROGRAM = re.compile(r"(?<!\d)20\d{6}\.\d{1,3}(?!\d)")
# Dates, versions, and numbers with a unit count no shots.
_NOT_IDS = re.compile(rf"(?<!\d){_DAY}(?!\d)|(?<![a-z])(?:v|ver|rev)\d+|\d+(?:[kmg]?hz|[mun]s)(?![a-z])", re.IGNORECASE)
_SHOT_FOLDER = re.compile(rf"(?!(?:19|20)\d\d$|{_DAY}$)([0-9]{{4,}})|{_CALLED_SHOT.pattern}", re.IGNORECASE)


@lru_cache(maxsize=4096)
def is_shot_group(path: str, is_leaf: bool = False) -> bool:
    """Whether this is surely one shot: `/shot_12`, `/shots/12`, or a group such as `/4711` or `/tcv/85166`."""
    name = name_of(path)
    if not NUMBER.search(name):
        return False
    if not name.isdecimal():
        return not SHOT_WORDS.isdisjoint(words(name)) and (not is_leaf or SHOT_WORDS.issuperset(words(name)))
    above = folded(name_of(parent_of(path)))
    is_long = len(name) >= (5 if above else 4) and above not in CHANNEL_WORDS
    return above in SHOT_WORDS - {"shot"} or (is_long and not is_leaf)


def shot_group_of(path: str) -> str:
    """The shot's group that a path is or lies in, or ""."""
    return next(filter(is_shot_group, (path, *groups_above(path))), "")


def for_any_shot(path: str, wildcard: str = "*") -> str:
    group = shot_group_of(path)
    return child_of(parent_of(group), NUMBER.sub(wildcard, name_of(group))) + path[len(group) :] if group else path


def shot_id(home: str, catalogue: Catalogue, reading: Reading) -> str:
    """The stored pulse number, else the number in the name of the group, the file or its folder, else the stem."""
    file = Path(catalogue.tree.file).absolute()
    if reading.shot_id:
        if found := re.search(reading.shot_id, file.as_posix() + home):
            return found[1] or ""
        raise LayoutError(f"its path does not match the machine file's shot_id, {reading.shot_id}.")
    if reading.shot_id_from:
        for stated in catalogue.named(reading.shot_id_from, home):
            if stated.size == 1:
                return as_text(value_of(stated)).strip()
        raise LayoutError(f"has no {reading.shot_id_from}, which the machine file names as shot_id_from.")
    scopes = [home, *groups_above(home)]
    for scope in scopes:
        if stored := _stored_id(scope, catalogue):
            return stored
        if is_shot_group(scope):
            return _long_number(name_of(scope)) or NUMBER.findall(name_of(scope))[-1]
    in_ids = bool(ids_of(home, catalogue.tree))
    groups = [] if in_ids else [name_of(scope) for scope in scopes if scope in catalogue.tree.groups]
    file, stem = _entry(file, in_ids)
    # The 1 of `camera1` yields to the file's number, and the 2 of `85166/cam2.h5` to the folder's.
    candidates = [
        *map(_long_number, groups),
        *filter(str.isdecimal, groups[-2:]),
        _long_number(stem),
        stem if stem.isdecimal() else "",
        *(found[1] or found[2] for folder in file.parts[-2:-5:-1] if (found := _SHOT_FOLDER.fullmatch(folder))),
        *(number for name in (_NOT_IDS.sub("", stem), stem, *groups) for number in NUMBER.findall(name)[-1:]),
    ]
    return next(filter(None, candidates), stem)


def _long_number(name: str) -> str:
    """The number that is called a shot, or else the longest of four digits or more."""
    longest = max(re.findall(r"[0-9]{4,}", _NOT_IDS.sub("", name))[::-1], key=len, default="")
    # With fewer than three digits, what follows a day may be a version of the shot that is named beside it.
    programs = [found for found in _DAY_AND_PROGRAM.findall(name) if found[-4] == "." or not longest]
    return str((programs or _CALLED_SHOT.findall(name) or [longest])[-1])


def _stored_id(scope: str, catalogue: Catalogue) -> str:
    facts = catalogue.facts(scope)
    stored = [facts[key] for key in _KEYS if key in facts]
    stored += filter(None, (catalogue.nodes.get(child_of(scope, name)) for name in _IN_IMAS))
    for value in (value_of(fact) for fact in stored if getattr(fact, "size", 1) == 1):
        text = as_text(value).strip("# ")
        if text.isdecimal() or (isinstance(value, str) and text):
            return text
    return ""


def _entry(file: Path, in_ids: bool) -> tuple[Path, str]:
    """With its stem. An IMAS database keeps an entry in DATABASE/VERSION/PULSE/RUN, and names its files by content."""
    if in_ids and (file.name == IMAS_MASTER or (file.suffix == ".h5" and file.with_name(IMAS_MASTER).exists())):
        file = file.parent
    if in_ids and file.name.isdecimal() and file.parent.name.isdecimal() and file.parent.parent.name in ("3", "4"):
        file = file.parent
    return file, file.name if file.suffix != ".zarr" and file.suffix and file.is_dir() else file.stem
