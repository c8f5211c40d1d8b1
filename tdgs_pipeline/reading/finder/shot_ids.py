"""The id of the shot that an array belongs to."""

import re
from pathlib import Path
from typing import Any

from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.words import NUMBER, as_text, folded, words
from tdgs_pipeline.reading.finder.names import CHANNEL_WORDS
from tdgs_pipeline.reading.finder.roles import SHOT_WORDS
from tdgs_pipeline.reading.finder.surroundings import Surroundings, fact_value
from tdgs_pipeline.reading.formats.opening import IMAS_MASTER
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.tree import child_of, groups_above, name_of, parent_of

_KEYS = [stem + end for stem in ("shot", "pulse", "discharge") for end in ("", "number", "no", "num", "nr", "id")]
_IN_IMAS = ("dataset_description/data_entry/pulse", "summary/pulse")
_LONG_NUMBER = re.compile(r"[0-9]{4}")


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


def shot_id(home: str, around: Surroundings, reading: Reading) -> str:
    """The stored pulse number, else the last run of digits in the group's or the file's name, else the stem."""
    file = Path(around.tree.file).absolute()
    if reading.shot_id:
        if found := re.search(reading.shot_id, file.as_posix() + home):
            return found[1] or ""
        raise LayoutError(f"its path does not match the machine file's shot_id, {reading.shot_id}.")
    scopes = [home, *groups_above(home)]
    if reading.shot_id_from:
        return _stated_id(reading.shot_id_from, scopes, around)
    for scope in scopes:
        if stored := _stored_id(scope, around):
            return stored
        if is_shot_group(scope):
            return NUMBER.findall(name_of(scope))[-1]
    in_ids = bool(around.ids_of(home))
    groups = [] if in_ids else [name_of(scope) for scope in scopes if scope in around.tree.groups]
    # The 1 of `camera1` yields to the file's number; a long number, or a top group that is only a number, does not.
    likely = [name for name in groups if _LONG_NUMBER.search(name)] + [name for name in groups[-2:] if name.isdecimal()]
    stem = _stem(file, in_ids)
    return next((numbers[-1] for name in (*likely, stem, *groups) if (numbers := NUMBER.findall(name))), stem)


def _stored_id(scope: str, around: Surroundings) -> str:
    facts = _facts(scope, around)
    stored = [facts[key] for key in _KEYS if key in facts]
    stored += [node for name in _IN_IMAS if (node := around.nodes.get(child_of(scope, name))) and node.size == 1]
    for value in map(fact_value, stored):
        text = as_text(value).strip("# ")
        if text.isdecimal() or (isinstance(value, str) and text):
            return text
    return ""


def _stated_id(name: str, scopes: list[str], around: Surroundings) -> str:
    group, _, key = name.rpartition("/")
    for scope in scopes:
        facts = _facts(group if group.startswith("/") else child_of(scope, group) if group else scope, around)
        if folded(key) in facts:
            return as_text(fact_value(facts[folded(key)])).strip()
    raise LayoutError(f"has no {name}, which the machine file names as shot_id_from.")


def _facts(scope: str, around: Surroundings) -> dict[str, Any]:
    return dict(around.nodes[scope].attrs) if scope in around.nodes else around.facts(scope)


def _stem(file: Path, in_ids: bool) -> str:
    """An IMAS database keeps an entry in DATABASE/VERSION/PULSE/RUN, and its files are named by their content."""
    if in_ids and (file.name == IMAS_MASTER or (file.suffix == ".h5" and file.with_name(IMAS_MASTER).exists())):
        file = file.parent
    if in_ids and file.name.isdecimal() and file.parent.name.isdecimal() and file.parent.parent.name in ("3", "4"):
        return file.parent.name
    return file.name if file.is_dir() and file.suffix != ".zarr" else file.stem
