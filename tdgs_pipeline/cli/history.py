"""`tdgs history`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tdgs_pipeline.cli.options import Json
from tdgs_pipeline.cli.terminal import printable
from tdgs_pipeline.core.words import counted

if TYPE_CHECKING:
    from tdgs_pipeline.campaign.logbook import InstrumentLog

_HEADER = ("#", "channel", "state", "since", "flagged in", "events")


def history(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out folder of `tdgs clean`.")],
    channels: Annotated[
        bool, Option("--channels", help="List every channel. With --json, print their states, not the events.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show which channels broke or recovered in which shot, and how they stand now."""
    from tdgs_pipeline.campaign.logbook import read_logbook

    logbook = read_logbook(folder)
    if as_json:
        for line in logbook.channels() if channels else logbook.events:
            print(json.dumps(line))
    else:
        print("\n\n".join(_describe(log, channels) for log in logbook.instruments) or "No shots.")


def _describe(log: "InstrumentLog", every_channel: bool) -> str:
    from tdgs_pipeline.campaign.logbook import LATEST_EVENTS
    from tdgs_pipeline.cli.tables import table

    rows = []
    for name, state in sorted(log.channels.items(), key=lambda named: named[1]["number"]):
        if every_channel or state["state"] != "correct" or state["flagged_shots"]:
            events = [
                f"{event['event']} {event['shot']}" + f" ({event['fault'] or 'missing'})" * (event["event"] == "broke")
                for event in log.latest_events.get(name, ())
            ]
            verdict = state["state"] + (f" ({state['fault']})" if state["fault"] else "")
            share = f"{state['flagged_shots']:,} of {state['shots']:,}"
            latest = ", ".join(["..."] * (len(events) > LATEST_EVENTS) + events[-LATEST_EVENTS:])
            rows.append((str(state["number"]), state["channel"], verdict, state["since"], share, latest))
    place, others = log.place, len(log.channels) - len(rows)
    lines = [printable(f"{place.file}  {place.array}: {counted(log.shots, 'shot')}, {log.first_shot} to {place.shot}")]
    if rows:
        lines.append(table(_HEADER, rows, text_columns=len(_HEADER)))
    if others:
        lines.append(f"  Never flagged: {counted(others, 'channel')}.")
    return "\n".join(lines)
