"""The page of a whole campaign: for each diagnostic a channel x shot map, and the channels that fail most."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from tdgs_pipeline.core.verdict import Fault, Verdict
from tdgs_pipeline.outputs.verdicts import Record
from tdgs_pipeline.report.page import relative_link, write_page


@dataclass(frozen=True)
class Entry:
    """What the campaign's page needs of one array in one shot. `page` is the path of that array's own page."""

    shot: str
    array: str
    file: str
    channels: tuple[str, ...]
    verdicts: Sequence[Verdict | str]
    faults: Sequence[Fault | str | None]
    page: Path


@dataclass
class _Diagnostic:
    """The arrays of one name that share most of their channels. A row is a name and which of its repeats it is."""

    array: str
    rows: dict[tuple[str, int], int] = field(default_factory=dict)


class LeftOut(NamedTuple):
    """An input, or a part of one, that gave no verdicts."""

    state: Literal["failed", "skipped"]
    file: str
    cause: str


def write_campaign_report(
    path: Path, arrays: Iterable[tuple[Record, Path | None]], left_out: Iterable[LeftOut] = ()
) -> None:
    """Write the page from each array's JSON record and the path of its own page, if it has one."""
    entries = (
        Entry(
            record["shot"],
            record["array"],
            record["file"],
            *(tuple(channel[key] for channel in record["channels"]) for key in ("name", "verdict", "fault")),  # type: ignore[arg-type]
            page=page or path,
        )
        for record, page in arrays
    )
    write_campaign_page(entries, path, [f"{file}: {cause}" for _, file, cause in left_out])


def write_campaign_page(entries: Iterable[Entry], path: Path | str, failures: Sequence[str] = ()) -> None:
    """Write a self-contained page that links to the entries' own pages, and lists the inputs that failed."""
    path = Path(path)
    entries = sorted(entries, key=lambda entry: (len(entry.shot), entry.shot, entry.array, entry.file))
    layouts = {layout: index for index, layout in enumerate(dict.fromkeys(map(_layout, entries)))}
    diagnostics: list[_Diagnostic] = []
    placed = [_place(array, channels, diagnostics) for array, channels in layouts]
    data = {
        "diagnostics": [{"array": own.array, "names": [name for name, _ in own.rows]} for own in diagnostics],
        "layouts": [{"diagnostic": diagnostic, "rows": rows} for diagnostic, rows in placed],
        "entries": [
            {
                "shot": entry.shot,
                "file": entry.file,
                "link": relative_link(path, entry.page),
                "layout": layouts[_layout(entry)],
                "verdicts": "".join(verdict[0] for verdict in entry.verdicts),
                "faults": {channel: fault for channel, fault in enumerate(entry.faults) if fault},
            }
            for entry in entries
        ],
    }
    write_page(
        path,
        "campaign.html",
        title="Channel health",
        shots=len({entry.shot for entry in entries}),
        counts=Counter(verdict for entry in entries for verdict in entry.verdicts),
        failures=failures,
        data=data,
    )


def _layout(entry: Entry) -> tuple[str, tuple[str, ...]]:
    return entry.array, tuple(entry.channels)


def _place(array: str, channels: tuple[str, ...], diagnostics: list[_Diagnostic]) -> tuple[int, list[int]]:
    """The index of these channels' diagnostic, added if new, and each channel's row in its map."""
    seen: Counter[str] = Counter()
    keys = []
    for name in channels:
        keys.append((name, seen[name]))
        seen[name] += 1
    alike = (
        index
        for index, own in enumerate(diagnostics)
        if own.array == array and 2 * len(own.rows.keys() & keys) > max(len(keys), len(own.rows))
    )
    index = next(alike, len(diagnostics))
    if index == len(diagnostics):
        diagnostics.append(_Diagnostic(array))
    rows = diagnostics[index].rows
    return index, [rows.setdefault(key, len(rows)) for key in keys]
