"""What an output folder says of each channel over all its shots: what broke, when, and how things stand."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tdgs_pipeline.campaign.store import stored_records
from tdgs_pipeline.core.errors import from_extra
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.history.place import Kinship, Place, distinct, locate
from tdgs_pipeline.outputs.verdicts import Record

if TYPE_CHECKING:
    import pandas

EVENT_COLUMNS = ("array", "channel", "number", "event", "shot", "fault")
CHANNEL_COLUMNS = ("file", "shot", "array", "channel", "number", "state", "since", "fault", "flagged_shots", "shots")
LATEST_EVENTS = 4
_FLAGGED = (Verdict.INCORRECT, Verdict.MISSING)


@dataclass
class InstrumentLog:
    """`channels` have the `CHANNEL_COLUMNS`, but for the first three, which are those of the last shot's `place`.

    `latest_events` of a channel are one more than `LATEST_EVENTS` if there have been more.
    """

    place: Place
    first_shot: str
    shots: int = 0
    channels: dict[str, dict[str, Any]] = field(default_factory=dict)
    latest_events: dict[str, tuple[Record, ...]] = field(default_factory=dict)
    superseded: bool = False

    def successor(self) -> Self:
        channels = {name: dict(state) for name, state in self.channels.items()}
        return replace(self, channels=channels, latest_events=dict(self.latest_events))

    def changes_in(self, record: Record) -> list[Record]:
        """The events that this record makes as the next shot."""
        changes = []
        for number, (name, channel) in enumerate(_by_name(record), 1):
            is_flagged = channel["verdict"] in _FLAGGED
            was_flagged = name in self.channels and self.channels[name]["state"] in _FLAGGED
            if is_flagged != was_flagged and channel["verdict"] != Verdict.UNJUDGED:
                event = "broke" if is_flagged else "recovered"
                values = record["array"], channel["name"], number, event, record["shot"], channel["fault"]
                changes.append(dict(zip(EVENT_COLUMNS, values, strict=True)))
        return changes

    def add(self, record: Record) -> list[Record]:
        changes = self.changes_in(record)
        self.shots += 1
        for event in changes:
            name = distinct(self.place.channels)[event["number"] - 1]
            self.latest_events[name] = (*self.latest_events.get(name, ()), event)[-LATEST_EVENTS - 1 :]
        for number, (name, channel) in enumerate(_by_name(record), 1):
            state = self.channels.get(name)
            if state is None:
                values = channel["name"], number, str(Verdict.UNJUDGED), record["shot"], None, 0, 0
                state = self.channels[name] = dict(zip(CHANNEL_COLUMNS[3:], values, strict=True))
            if channel["verdict"] != Verdict.UNJUDGED:
                is_flagged = channel["verdict"] in _FLAGGED
                if is_flagged != (state["state"] in _FLAGGED) or not state["shots"]:
                    state["since"] = record["shot"]
                state.update(number=number, state=channel["verdict"], fault=channel["fault"])
                state["flagged_shots"] += is_flagged
                state["shots"] += 1
        return changes


@dataclass(frozen=True)
class Logbook:
    """`events` are in the order of the shots."""

    instruments: list[InstrumentLog]
    events: list[Record]

    @classmethod
    def of(cls, records: Iterable[Record]) -> Self:
        """Events are derived from the verdicts, as results that were judged alone have none."""
        logs: list[InstrumentLog] = []
        events = []
        for record in records:
            names = tuple(channel["name"] for channel in record["channels"])
            place = Place(record["shot"], record["file"], record["array"], names)
            log = locate(logs, place, partial(InstrumentLog, place, place.shot), partial(_continues, record))
            events += log.add(record)
        current = [log for log in logs if not log.superseded]
        return cls(sorted(current, key=lambda log: (log.place.file, log.place.array)), events)

    def channels(self) -> list[Record]:
        return [
            {"file": log.place.file, "shot": log.place.shot, "array": log.place.array} | state
            for log in self.instruments
            for state in log.channels.values()
        ]


def read_logbook(folder: Path | str) -> Logbook:
    return Logbook.of(stored_records(folder))


def read_history(folder: Path | str, *, channels: bool = False) -> "pandas.DataFrame":
    """What broke and recovered in the shots that were cleaned into a folder, with a row per event.

    With `channels`, there is a row per channel instead: its `state` in the last shot that judged it, the shot `since`
    which it has been flagged or not, and in how many of its shots it was flagged.
    """
    pandas = from_extra("pandas", "pandas", "read_history")
    logbook = read_logbook(folder)
    if channels:
        return pandas.DataFrame(logbook.channels(), columns=CHANNEL_COLUMNS)
    return pandas.DataFrame(logbook.events, columns=EVENT_COLUMNS)


def _by_name(record: Record) -> Iterable[tuple[str, Record]]:
    return zip(distinct(tuple(channel["name"] for channel in record["channels"])), record["channels"], strict=True)


def _continues(record: Record, log: InstrumentLog, kinship: Kinship) -> bool:
    """Cleaning settled this from the signals. The events that it stored tell what it found, if they can."""
    stored = record.get("events", [])
    continued = log.changes_in(record) == stored
    begun = InstrumentLog(log.place, "").changes_in(record) == stored
    return kinship == Kinship.OTHER_NUMBERS if continued == begun else continued
