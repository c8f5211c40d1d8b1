"""The page of a whole campaign: what broke and since when, a channel x shot map, and the inputs without verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tdgs_pipeline.core.checksums import CHECKSUM_LETTERS, text_checksum
from tdgs_pipeline.core.words import NUMBER, by_number
from tdgs_pipeline.history.place import Kinship, Place, shot_order
from tdgs_pipeline.outputs.verdicts import Record
from tdgs_pipeline.report.page import relative_link, review_terms, write_page
from tdgs_pipeline.report.shot_page import checksums_in


class LeftOut(NamedTuple):
    """An input, or a part of one, that gave no verdicts."""

    state: Literal["failed", "skipped"]
    file: str
    cause: str


def write_campaign_report(
    path: Path, arrays: Iterable[tuple[Record, Path | None]], left_out: Iterable[LeftOut] = ()
) -> None:
    """Write the page from each array's JSON record and the path of its own page, if it has one."""
    known_names: dict[tuple[str, ...], tuple[str, ...]] = {}
    summaries = []
    for record, page in arrays:
        names = tuple(channel["name"] for channel in record["channels"])
        place = Place(record["shot"], record["file"], record["array"], known_names.setdefault(names, names))
        summaries.append((place, _summary(record) | _page_of(record, page, path)))
    summaries.sort(key=lambda pair: shot_order(pair[0].shot, pair[0].file, pair[0].array))
    places = [place for place, _ in summaries]
    layouts: dict[tuple[int, tuple[str, ...]], int] = {}
    for (place, summary), instrument in zip(summaries, _instruments(places), strict=True):
        summary["layout"] = layouts.setdefault((instrument, place.channels), len(layouts))
    data = review_terms() | {
        "layouts": [{"instrument": instrument, "names": names} for instrument, names in layouts],
        "arrays": [summary for _, summary in summaries],
        "leftOut": [
            {"state": state, "file": file, "cause": cause.removeprefix(file).removeprefix(": ")}
            for state, file, cause in sorted(left_out, key=lambda each: by_number(each.file))
        ],
    }
    write_page(path, "campaign.html", title="Channel health", data=data)


def _instruments(places: Sequence[Place]) -> Iterator[int]:
    """Each array goes on the map of its closest kin. Other words in a path are a move if the old ones never return."""
    last_use = {NUMBER.sub("", place.file): turn for turn, place in enumerate(places)}
    latest: dict[int, Place] = {}
    for turn, place in enumerate(places):
        kin = [
            (closeness, instrument)
            for instrument, earlier in latest.items()
            if (closeness := earlier.kinship(place))[0] > Kinship.OTHER_WORDS
            or (closeness[0] and last_use[NUMBER.sub("", earlier.file)] < turn)
        ]
        instrument = max(kin)[1] if kin else len(latest)
        latest[instrument] = place
        yield instrument


def _summary(record: Record) -> dict[str, Any]:
    """Records of release 0.1.0 have no findings or basis."""
    channels = list(enumerate(record["channels"]))
    return {
        "shot": record["shot"],
        "file": record["file"],
        "array": record["array"],
        "reason": record.get("reason"),
        "verdicts": "".join(channel["verdict"][0] for _, channel in channels),
        "faults": {
            row: " and ".join(finding["fault"] for finding in channel.get("findings") or [channel])
            for row, channel in channels
            if channel["fault"]
        },
        "basis": {row: channel["basis"] for row, channel in channels if channel.get("basis", "shot") != "shot"},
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
