"""Which arrays of an input are read, and how."""

from collections import defaultdict
from collections.abc import Iterator

from tdgs_pipeline.core.reading import ArrayOptions, Reading
from tdgs_pipeline.core.words import NUMBER, by_number, words
from tdgs_pipeline.reading.catalogue import Catalogue
from tdgs_pipeline.reading.clock import Clocks
from tdgs_pipeline.reading.layout import MIN_CHANNELS, MIN_UNTIMED_SAMPLES, ArrayLayout, Channels, Layout
from tdgs_pipeline.reading.limits import LayoutError
from tdgs_pipeline.reading.shapes import PLAIN_SIGNALS
from tdgs_pipeline.reading.suggestion.draft import Draft, UntimedError
from tdgs_pipeline.reading.suggestion.laboratories import laboratory_of
from tdgs_pipeline.reading.suggestion.names import NameLists
from tdgs_pipeline.reading.suggestion.roles import DOUBTFUL, GENERIC, Role, roles_of
from tdgs_pipeline.reading.suggestion.selection import Selection
from tdgs_pipeline.reading.suggestion.shot_ids import for_any_shot, shot_group_of, shot_id
from tdgs_pipeline.reading.suggestion.times import Times
from tdgs_pipeline.reading.tree import Node, groups_above, parent_of
from tdgs_pipeline.reading.units import unit_of

_UNTIMED, _SMALL, _UNNUMBERED = "has no time", "too few channels or samples", "series that are not numbered"
_SHOWN = 4


def suggest(clocks: Clocks, reading: Reading) -> tuple[Layout, Selection]:
    """What `reading` leaves open is filled in. An array that cannot be read is listed with its problem."""
    catalogue = clocks.catalogue
    name, laboratory = laboratory_of(catalogue, reading.laboratory)
    time_names = [laboratory.time] if isinstance(laboratory.time, str) else laboratory.time or ()
    selection = Selection(catalogue, roles_of(catalogue, reading.ignore + laboratory.ignore, time_names))
    named = {
        glob: selection.named_by(glob) for glob in (*reading.signals, *(entry.signals for entry in reading.arrays))
    }
    if reading.globs:
        candidates = list({channels.name: channels for glob in reading.globs for channels in named[glob]}.values())
    else:
        candidates = selection.discovered(catalogue.nodes.values())

    given, hints = _Entries(reading, catalogue, named), _Entries(laboratory, catalogue, {})
    times, lists = Times(clocks, selection.roles), NameLists(catalogue)
    drafts = [Draft(channels, given.of(channels), hints.of(channels), times, lists) for channels in candidates]
    errors: dict[Draft, LayoutError] = {}
    for draft in drafts:
        try:
            draft.complete()
        except LayoutError as error:
            errors[draft] = error
    reasons = _reasons_not_to_read(drafts, errors, bool(reading.globs))
    kept = sorted((draft for draft in drafts if draft not in reasons), key=lambda draft: by_number(draft.channels.name))

    passed_over = {path: str(role) for path, role in selection.roles.items() if role}
    passed_over |= {node.path: reason for draft, reason in reasons.items() for node in draft.channels.stored}
    doubts = [doubt for draft in kept if draft not in errors for doubt in draft.doubts]
    if kept and not reading.globs:
        doubts += _could_be_signals(catalogue, kept, passed_over)
    arrays = tuple(_finished(draft, str(errors.get(draft, "")), catalogue, reading) for draft in kept)
    unmatched = (entry.signals for entry in reading.arrays if not (entry.optional or named[entry.signals]))
    return Layout(arrays, passed_over, tuple(dict.fromkeys(doubts)), frozenset(unmatched), name), selection


class _Entries:
    """The options of a machine file for each array: those of the first entry that names it, or a group above it."""

    def __init__(self, reading: Reading, catalogue: Catalogue, named: dict[str, list[Channels]]) -> None:
        self.reading = reading
        self.first: dict[str, int] = {}
        for number, entry in enumerate(reading.arrays):
            for path in (*catalogue.matching(entry.signals), *(found.name for found in named.get(entry.signals, ()))):
                self.first.setdefault(path, number)

    def of(self, channels: Channels) -> ArrayOptions:
        path = channels.stored[0].path
        numbers = [self.first[key] for key in (channels.name, path, *groups_above(path)) if key in self.first]
        return self.reading.options_under(self.reading.arrays[min(numbers)] if numbers else None)


def _reasons_not_to_read(drafts: list[Draft], errors: dict[Draft, LayoutError], are_named: bool) -> dict[Draft, str]:
    """Whatever has a time, and then whatever has enough channels, outranks the rest of the file."""
    whole = sorted((draft for draft in drafts if draft not in errors), key=_rank, reverse=True)
    used = {time.path for draft in whole for time in draft.times}
    longest = max((draft.shape[1] for draft in whole), default=0)
    reasons, identities = {}, set()
    for draft in whole:
        identity = tuple(node.identity or node.path for node in draft.channels.stored)
        if identity in identities:
            reasons[draft] = "link to another array"
        elif are_named or draft.channels.name == PLAIN_SIGNALS:
            pass
        elif used.issuperset(node.path for node in draft.channels.stored):
            reasons[draft] = str(Role.TIME)
        elif not 0 < _rank(draft) == _rank(whole[0]):
            reasons[draft] = _SMALL if draft.is_timed else _UNTIMED
        elif draft.channels.matrix and not draft.times and draft.shape[0] <= 3 and draft.shape[1] < longest:
            reasons[draft] = str(Role.COORDINATE)  # the positions of sensors, which the file's rate does not describe
        identities.add(identity)
    for draft, error in errors.items():
        if isinstance(error, UntimedError) and draft.channels.name != PLAIN_SIGNALS:
            # It is a failure only if it is all that there is, or if the time that it nearly fits is no other's.
            is_long = max(max(node.shape) for node in draft.channels.stored) >= MIN_UNTIMED_SAMPLES
            is_all = len(reasons.keys() & whole) == len(whole) and (is_long or bool(error.near_miss))
            if not (is_all or (error.near_miss and error.near_miss not in used)):
                reasons[draft] = _UNTIMED
    return reasons


def _rank(draft: Draft) -> int:
    """A rate in a file's attributes fits any list, so only a stored time vouches for a short one."""
    count, length = draft.shape
    return 2 * draft.is_timed + (count >= MIN_CHANNELS and (bool(draft.times) or length >= MIN_UNTIMED_SAMPLES))


def _finished(draft: Draft, problem: str, catalogue: Catalogue, reading: Reading) -> ArrayLayout:
    try:
        found_id = shot_id(draft.channels.home, catalogue, reading)
    except LayoutError as error:
        found_id, problem = "", str(error)
    return ArrayLayout(draft.channels, draft.options, found_id, tuple(draft.guessed), problem)


def _could_be_signals(catalogue: Catalogue, kept: list[Draft], passed_over: dict[str, str]) -> Iterator[str]:
    """One warning for all that has the size of an array of channels, and was passed over on weak grounds."""
    read = {node.path for draft in kept for node in (*draft.channels.stored, *draft.times)}
    homes = {draft.channels.home for draft in kept} | {node.group for draft in kept for node in draft.channels.stored}
    alike: dict[tuple[str, str, str], list[Node]] = defaultdict(list)
    for path, node in catalogue.nodes.items():
        reason = passed_over.get(path, _UNNUMBERED)
        is_weak = reason in DOUBTFUL or reason in (_UNTIMED, _SMALL, _UNNUMBERED)
        if path in read or not is_weak or max(node.shape, default=0) < MIN_UNTIMED_SAMPLES:
            continue
        if reason != _UNNUMBERED:
            pattern = NUMBER.sub("*", path) if node.ndim == 1 else for_any_shot(path)
            alike[pattern, reason, shot_group_of(node.group)].append(node)
            continue
        group = parent_of(node.group) if node.name.lower() in GENERIC else node.group
        # Beside an array that is read, lone series are mostly the current, the field and the like.
        kind = unit_of(node) or "".join(words(node.name)[:1]) if group in homes else ""
        alike[for_any_shot(group).rstrip("/") + "/*", reason, f"{shot_group_of(group)} {kind} {node.size}"].append(node)

    listed = {
        f"{pattern} ({reason})": None
        for (pattern, reason, _), nodes in alike.items()
        if (nodes[0].size // max(nodes[0].shape) if nodes[0].ndim > 1 else len(nodes))
        >= (2 if reason == _SMALL else MIN_CHANNELS)
    }
    if listed:
        more = ", and more" if len(listed) > _SHOWN else ""
        yield f"not judged, but could be signals: {', '.join(list(listed)[:_SHOWN])}{more}. Name them with `signals=`."
