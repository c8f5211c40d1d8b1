"""Cleaning shots that come as text, from servers or from a notebook, each beside its own library's reading."""

import runpy
from collections.abc import Callable, Iterator
from pathlib import Path

import mdsthin
import numpy as np
import pandas as pd
import xarray as xr

import tdgs_pipeline as tdgs
from benchmarking.tables import duration, shape
from benchmarking.timing import time_call
from benchmarking.workbench import Workbench

SERVERS_FILE = Path(__file__).parents[2] / "tests" / "reading" / "servers.py"
SIZE = (32, 50_000)


def sources(bench: Workbench) -> Iterator[dict]:
    """Cleaning one shot, by source (servers on loopback; MDSplus is a stub)"""
    model, signals, folder = tdgs.load_model(), bench.signals(*SIZE), bench.fresh_path()
    time_s, names = np.arange(signals.shape[1]) * 1e-5, [f"CH{row + 1}" for row in range(len(signals))]
    frame = pd.DataFrame(signals.T, pd.Index(time_s, name="time"), names)
    dataset = xr.Dataset({"power": (("channel", "time"), signals)}, {"time": time_s, "channel": names})
    folder.mkdir()
    frame.to_csv(folder / "1.csv")
    dataset.to_netcdf(folder / "1.nc", engine="scipy")
    dataset.to_zarr(folder / "1.zarr", zarr_format=2)

    def row(source: str, ours: Callable[[], object], library: Callable[[], object] | None = None) -> dict:
        return {
            "Source": source,
            f"Read and clean, {shape(*signals.shape)}": duration(time_call(ours)),
            "Its library's reading": duration(time_call(library)) if library else "",
        }

    def cleaning(address: object, reading: tdgs.Reading | None = None) -> Callable[[], object]:
        return lambda: [tdgs.clean(shot, model) for shot in tdgs.read_shots(address, reading)]

    yield row("Array in memory", lambda: tdgs.clean(signals, model))
    yield row("DataFrame", lambda: tdgs.clean(frame, model))
    yield row("CSV", cleaning(folder / "1.csv"), lambda: np.loadtxt(folder / "1.csv", delimiter=",", skiprows=1))
    yield row("Classic netCDF", cleaning(folder / "1.nc"), lambda: xr.load_dataset(folder / "1.nc", engine="scipy"))
    servers = runpy.run_path(str(SERVERS_FILE))
    with servers["web_server"](folder) as web:
        url = f"http://{web.address}/1.zarr"
        yield row("Zarr by URL", cleaning(url), lambda: xr.open_zarr(url, chunks=None, zarr_format=2).load())
    nodes = {f":{name}": (values, (time_s, "s")) for name, values in zip(names, signals, strict=True)}
    with servers["mdsplus_server"]({1: nodes}) as server:
        reading = tdgs.Reading(mdsplus={"server": server.address, "tree": "lab", "nodes": ":CH*"})
        yield row("MDSplus", cleaning("mdsplus:1", reading), lambda: _fetch(server.address, list(nodes)))


def _fetch(address: str, nodes: list[str]) -> None:
    with mdsthin.Connection(address) as connection:
        connection.get("TreeOpen($,$,1)", "lab", 1)
        for node in nodes:
            connection.get('data(getnci($,"RECORD"))', node).data()
            connection.get('data(dim_of(getnci($,"RECORD"),$))', node, 0).data()
