import json
import socket
import sys

import numpy as np
import pytest
import xarray as xr
from pydantic import ValidationError

from tdgs_pipeline import InputError, Reading, UsageError, read_shots
from tdgs_pipeline.reading import inputs
from tdgs_pipeline.reading.search import find_inputs
from tests.reading.files import TIME, noise, times
from tests.reading.servers import mdsplus_server, web_server

SIGNALS = noise(12, 200)
NODES = {f".BOLO:CH{row + 1}": (values, (TIME * 1e3, "ms")) for row, values in enumerate(SIGNALS)} | {
    ".BOLO:CH8": None,
    ".BOLO:COMMENT": "fine",
    ":SXR": (SIGNALS, (TIME, "s"), (np.arange(1, 13), " ")),
    ":TURNED": (SIGNALS.T.copy(), (np.arange(1, 13), " "), (TIME, "s")),
}


@pytest.fixture(autouse=True)
def forget_unreachable_servers():
    inputs._unreachable.clear()


@pytest.fixture
def web(tmp_path):
    with web_server(tmp_path) as server:
        yield server


@pytest.fixture
def mdsplus():
    with mdsplus_server({101: NODES, 103: NODES}) as server:
        yield server


@pytest.fixture
def silent():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def store(tmp_path, web):
    return publish(tmp_path, web)


def publish(folder, web, zarr_format=2, consolidated=True):
    dataset = xr.Dataset({"power": (("channel", "time"), SIGNALS)}, {"time": ("time", TIME, {"units": "s"})})
    for group in ("bolometer", "sxr"):
        options = {"zarr_format": zarr_format, "consolidated": consolidated, "encoding": {"power": {"chunks": (6, 99)}}}
        dataset.to_zarr(folder / "30420.zarr", group=group, **options)
    return f"http://{web.address}/30420.zarr"


def machine(server, nodes=".bolo:*", **more):
    return Reading(mdsplus={"server": server, "tree": "lab", "nodes": nodes} | more)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("consolidated", [True, False])
def test_a_store_by_url_reads_as_it_does_on_disk(tmp_path, web, zarr_format, consolidated):
    url = publish(tmp_path, web, zarr_format, consolidated)

    (shot,) = read_shots(f"{url}/sxr/")
    assert (shot.id, shot.array) == ("30420", "/sxr/power")
    for _ in range(2):
        np.testing.assert_array_equal(shot.read(), SIGNALS)
    np.testing.assert_allclose(times(shot), TIME)
    chunks = [path for path in web.requests if "/power/" in path and path[-1].isdigit()]
    assert len(chunks) == 6 and not any("bolometer" in path for path in web.requests)
    assert sorted(shot.array for shot in read_shots(url)) == ["/bolometer/power", "/sxr/power"]


def test_a_chunk_that_the_server_fails_on_is_not_taken_as_unwritten(web, store):
    web.status_of = lambda path: 503 if path.endswith("power/1.1") else None

    with pytest.raises(InputError, match=r"30420\.zarr: the server answered 503"):
        read_shots(store)[0].read()


def test_a_redirect_is_not_followed(web, store):
    web.status_of = lambda path: 302

    with pytest.raises(InputError, match="redirects to '/elsewhere', which is not followed"):
        read_shots(store)
    assert find_inputs(store).inputs[0].stamp() is None and "/elsewhere" not in web.requests


def test_a_remote_pickle_is_never_run(tmp_path, store):
    file = tmp_path / "30420.zarr/.zmetadata"
    described = json.loads(file.read_text())
    described["metadata"]["sxr/power/.zarray"]["filters"] = [{"id": "pickle"}]
    file.write_text(json.dumps(described))

    with pytest.raises(InputError, match="pickle codec, which is never run"):
        read_shots(f"{store}/sxr")


def test_absent_stores_and_silent_servers_get_one_line(store, silent, monkeypatch):
    for absent in (f"{store}/ece", store.replace("30420", "1")):
        with pytest.raises(InputError, match="is not on the server"):
            read_shots(absent)
    monkeypatch.setattr("tdgs_pipeline.reading.remote.http.TIMEOUT_S", 0.05)
    with pytest.raises(InputError, match=r"1\.zarr: the server did not answer within 0.05 s\.$"):
        read_shots(f"http://{silent}/1.zarr")


def test_an_address_with_a_password_is_refused_without_showing_it(web):
    with pytest.raises(UsageError, match="only a plain") as refusal:
        find_inputs(f"http://me:secret@{web.address}/1.zarr")
    assert "secret" not in str(refusal.value)


def test_mdsplus_nodes_by_wildcard(mdsplus):
    first, second = read_shots("mdsplus:100-104", machine(mdsplus.address))

    assert (first.id, second.id, first.channels) == ("101", "103", tuple(f"CH{number}" for number in range(1, 13)))
    np.testing.assert_array_equal(first.read(), np.where(np.arange(12)[:, None] == 7, np.nan, SIGNALS))
    np.testing.assert_allclose(times(first), TIME)
    assert not any("bolo" in expression.lower() or "lab" in expression for expression, *_ in mdsplus.requests)


def test_mdsplus_nodes_by_list_and_as_matrices(mdsplus):
    nodes = {"few": [".bolo:ch3", ".bolo:ch1", ".bolo:ch2"], "sxr": ":sxr", "turned": ":turned"}
    few, *matrices = sorted(read_shots("mdsplus:101", machine(mdsplus.address, nodes)), key=lambda shot: shot.array)

    assert few.channels == ("ch3", "ch1", "ch2") and len(matrices) == 2
    np.testing.assert_array_equal(few.read(), SIGNALS[[2, 0, 1]])
    for shot in matrices:
        np.testing.assert_array_equal(shot.read(), SIGNALS)
        np.testing.assert_allclose(times(shot), TIME)


@pytest.mark.parametrize(
    ("address", "settings", "cause"),
    [
        ("mdsplus:102", {}, "cannot open this shot of the tree lab"),
        ("mdsplus:101", {"tree": "other"}, "cannot open the tree other"),
        ("mdsplus:101", {"nodes": [".bolo:ch1", ".bolo:ch99"]}, r"has no node \.bolo:ch99"),
        ("mdsplus:101", {"nodes": [".bolo:ch1", ":sxr"]}, "sxr is no series"),
        ("mdsplus:101", {"nodes": ".bolo:ch8"}, "has no node with a series"),
    ],
)
def test_what_mdsplus_lacks_gets_one_line(mdsplus, address, settings, cause):
    with pytest.raises(InputError, match=f"^{address}: [^\n]*{cause}[^\n]*$"):
        read_shots(address, machine(mdsplus.address, **settings))


def test_a_silent_server_is_waited_for_only_once(silent, monkeypatch):
    reading = machine(silent, timeout_s=0.05)
    for address in ("mdsplus:1", "mdsplus:2"):
        with pytest.raises(InputError, match=rf"{address}: {silent} did not answer within 0.05 s"):
            read_shots(address, reading)
        monkeypatch.setattr("tdgs_pipeline.reading.remote.mdsplus.Connection", None)


def test_addresses_and_nodes_are_checked_before_any_contact(mdsplus):
    for address in ("mdsplus:5-1", "mdsplus:0", "mdsplus:x", "mdsplus:1-999999999"):
        with pytest.raises(UsageError, match=address):
            find_inputs(address, machine(mdsplus.address))
    with pytest.raises(UsageError, match="section `mdsplus`"):
        find_inputs("mdsplus:1")
    with pytest.raises(ValidationError, match="expressions are not evaluated"):
        machine(mdsplus.address, "2*data(:sxr)")
    assert not mdsplus.requests


def test_a_missing_extra_is_named(mdsplus, monkeypatch):
    monkeypatch.setitem(sys.modules, "tdgs_pipeline.reading.remote.mdsplus", None)

    with pytest.raises(InputError, match=r"tdgs-pipeline\[mdsplus\]"):
        read_shots("mdsplus:101", machine(mdsplus.address))


def test_remote_shots_are_cleaned_and_resumed_until_they_change(tmp_path, store, mdsplus, tdgs_command):
    (tmp_path / "lab.yaml").write_text(f"mdsplus: {{server: '{mdsplus.address}', tree: lab, nodes: '.bolo:*'}}")
    command = ("clean", f"{store}/sxr", "mdsplus:101,103", "--machine", tmp_path / "lab.yaml", "--json", "--alone")

    def fetches_samples():
        mdsplus.requests.clear()
        run = tdgs_command(*command, "--out", tmp_path / "out")
        records = [json.loads(line) for line in run.out.splitlines()]
        assert [(record["file"], record["shot"]) for record in records] == [
            (f"{store}/sxr", "30420"),
            ("mdsplus:101", "101"),
            ("mdsplus:103", "103"),
        ]
        return any(expression.startswith("data(") for expression, *_ in mdsplus.requests)

    assert fetches_samples() and not fetches_samples()
    mdsplus.written += 1
    assert fetches_samples()
