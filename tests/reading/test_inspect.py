import json

import tdgs_pipeline as tdgs
from tests.reading.files import TIME, hdf5, noise, plain


def test_it_says_how_a_file_will_be_read(tmp_path, tdgs_command):
    content = {"te": noise(200, 4), "te_err": noise(200, 4), "ip": noise(200), "t": (TIME * 1e3, {"units": "ms"})}
    path = hdf5(tmp_path / "4711.h5", content | {f"pf{number}": noise(200) for number in range(3)})

    run = tdgs_command("inspect", path, "--json", "--window", "0.2:")

    report = json.loads(run.out)
    (array,) = report["arrays"]
    assert (array["shot"], array["array"], array["layout"], array["samples"]) == ("4711", "/te", "(time, channel)", 100)
    assert (array["time"], array["time_unit"], round(array["start_s"], 6)) == ("/t", "ms", 0.2)
    reasons = {other["path"]: other["reason"] for other in report["other"]}
    assert reasons == {"/ip": "lone series", "/pf*": "actuator", "/t": "time axis", "/te_err": "error bars"}
    assert tdgs.inspect(path).arrays[0].samples == 200


def test_names_cannot_drive_the_terminal(tmp_path, tdgs_command):
    run = tdgs_command("inspect", plain(tmp_path / "a.h5", ["\x1b[2J", "[red]", "a\nb"], **{"\x1b]0;": 1}))

    assert "\x1b" not in run.out
    assert r"\x1b[2J, [red], a\nb" in run.out


def test_a_failure_does_not_stop_the_others(tmp_path, tdgs_command):
    (tmp_path / "1.h5").touch()
    hdf5(tmp_path / "2.h5", {"square": noise(50, 50)})
    plain(tmp_path / "3.h5")

    run = tdgs_command("inspect", tmp_path)

    assert run.status == 1
    assert len(run.err.splitlines()) == 2
    assert "50 x 50" in run.out
    assert "4 channels x 200" in run.out


def test_yaml_serves_every_shot_of_the_layout(tmp_path, tdgs_command):
    content = {
        f"{shot}/{name}": values for shot in (4711, 4712) for name, values in (("te", noise(200, 4)), ("t", TIME))
    }

    run = tdgs_command("inspect", hdf5(tmp_path / "a.h5", content), "--yaml")

    assert run.out.splitlines()[1:] == [
        "# Guessed, so check: axis_order, time, time_unit.",
        "arrays:",
        "- signals: /[0-9]*/te",
        "  axis_order: time-first",
        "  time: t",
        "  time_unit: s",
    ]


def test_an_entry_must_match_in_some_input(tmp_path, tdgs_command):
    plain(tmp_path / "shots/1.h5")
    plain(tmp_path / "shots/2.h5", sxr=noise(4, 200))
    (tmp_path / "m.yaml").write_text("arrays: [signals: /signals, signals: /sxr, {signals: /ece, optional: true}]")

    assert tdgs_command("inspect", tmp_path / "shots", "--machine", tmp_path / "m.yaml").status == 0
    run = tdgs_command("inspect", tmp_path / "shots/1.h5", "--machine", tmp_path / "m.yaml")
    assert (run.status, "No input has /sxr," in run.err) == (1, True)


def test_one_bad_array_does_not_lose_its_file(tmp_path):
    times = {4711: TIME, 4712: TIME[::-1], 4713: TIME[:190], 4714: TIME}
    content = {
        f"{shot}/{name}": own for shot, time in times.items() for name, own in (("te", noise(4, 200)), ("time", time))
    }

    inspection = tdgs.inspect(hdf5(tmp_path / "a.h5", content))

    assert [array.shot for array in inspection.arrays] == ["4711", "4714"]
    assert [failure[:16] for failure in inspection.failures] == ["/4712/time falls", "/4713/te has 200"]


def test_times_have_the_digits_that_they_need(tmp_path, tdgs_command):
    path = hdf5(tmp_path / "a.h5", {"signals": noise(4, 200), "time": 1.7e9 + TIME})

    assert "1700000000.1 to 1700000000.299 s" in tdgs_command("inspect", path).out
    assert "1700000000.1 to 1700000000.299 s" in tdgs_command("inspect", path, "--window", "1:2").err
