"""The page of a whole campaign: what broke and since when, a channel x shot map, and the inputs without verdicts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tdgs_pipeline.core.checksums import CHECKSUM_LETTERS, text_checksum
from tdgs_pipeline.history.order import shot_order
from tdgs_pipeline.outputs.verdicts import Record
from tdgs_pipeline.report.page import relative_link, review_terms, write_page
from tdgs_pipeline.report.shot_page import checksums_in


class LeftOut(NamedTuple):
    """An input, or a part of one, that gave no verdicts."""

    state: Literal["failed", "skipped"]
    file: str
    cause: str


class _Layout(NamedTuple):
    array: str
    instrument: str
    channels: tuple[str, ...]


@dataclass
class _Diagnostic:
    """The arrays of one name that share most of their channels. A row is a name and which of its repeats it is."""

    array: str
    instrument: str
    rows: dict[tuple[str, int], int] = field(default_factory=dict)


def write_campaign_report(
    path: Path, arrays: Iterable[tuple[Record, Path | None]], left_out: Iterable[LeftOut] = ()
) -> None:
    """Write the page from each array's JSON record and the path of its own page, if it has one."""
    layouts: dict[_Layout, int] = {}
    summaries = []
    for record, page in arrays:
        names = tuple(channel["name"] for channel in record["channels"])
        layout = layouts.setdefault(_Layout(record["array"], record.get("instrument", ""), names), len(layouts))
        summaries.append(_summary(record) | _page_of(record, page, path) | {"layout": layout})
    known = list(layouts)
    summaries.sort(key=lambda summary: shot_order(summary["shot"], summary["file"], known[summary["layout"]].array))
    diagnostics: list[_Diagnostic] = []
    in_order = dict.fromkeys(summary["layout"] for summary in summaries)
    data = review_terms() | {
        "layouts": {index: _placed(known[index], diagnostics) for index in in_order},
        "diagnostics": [
            {"array": each.array, "instrument": each.instrument, "names": [name for name, _ in each.rows]}
            for each in diagnostics
        ],
        "arrays": summaries,
        "leftOut": [
            {"state": state, "file": file, "cause": cause.removeprefix(file).removeprefix(": ")}
            for state, file, cause in sorted(left_out, key=lambda each: shot_order("", each.file, ""))
        ],
    }
    write_page(path, "campaign.html", title="Channel health", data=data)


def _summary(record: Record) -> dict[str, Any]:
    """Records of release 0.1.0 have no findings, basis or events."""
    channels = list(enumerate(record["channels"]))
    return {
        "shot": record["shot"],
        "file": record["file"],
        "reason": record.get("reason"),
        "verdicts": "".join(channel["verdict"][0] for _, channel in channels),
        "faults": {
            row: " and ".join(finding["fault"] for finding in channel.get("findings") or [channel])
            for row, channel in channels
            if channel["fault"]
        },
        "basis": {row: channel["basis"] for row, channel in channels if channel.get("basis", "shot") != "shot"},
        "events": [[event["number"] - 1, event["event"]] for event in record.get("events", ())],
    }


def _page_of(record: Record, page: Path | None, campaign_page: Path) -> dict[str, str]:
    if page is None or not page.is_file():
        return {"link": "", "checksums": ""}
    # A page of release 0.1.0 does not know its samples, so its review stays tied to the file. The tilde says so.
    checksums = checksums_in(page) or "".join(
        f"~{text_checksum(repr((record['file'], record['array'], row)))}"[:CHECKSUM_LETTERS]
        for row in range(len(record["channels"]))
    )
    return {"link": relative_link(campaign_page, page), "checksums": checksums}


def _placed(layout: _Layout, diagnostics: list[_Diagnostic]) -> dict[str, Any]:
    """The index of these channels' diagnostic, added if new, and each channel's row in its map."""
    repeats: Counter[str] = Counter()
    keys = []
    for name in layout.channels:
        keys.append((name, repeats[name]))
        repeats[name] += 1
    alike = (
        index
        for index, diagnostic in enumerate(diagnostics)
        if (diagnostic.array, diagnostic.instrument) == (layout.array, layout.instrument)
        and 2 * len(diagnostic.rows.keys() & keys) > max(len(keys), len(diagnostic.rows))
    )
    index = next(alike, len(diagnostics))
    if index == len(diagnostics):
        diagnostics.append(_Diagnostic(layout.array, layout.instrument))
    rows = diagnostics[index].rows
    return {"diagnostic": index, "rows": [rows.setdefault(key, len(rows)) for key in keys]}
