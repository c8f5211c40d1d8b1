import imas
import numpy as np
import pytest

from tdgs_pipeline import InputError, Reading, Verdict, read_labelled
from tdgs_pipeline.outputs.imas import write_imas
from tdgs_pipeline.reading.inputs import LocalInput
from tests.handmade import result_of
from tests.reading.files import TIME, noise, plain

SIGNALS = noise(6, 200).astype(np.float64)
SPANS, VERDICTS = {1: [(50, 80)]}, {3: Verdict.UNJUDGED, 4: Verdict.MISSING}


def address(path):
    return str(path) if path.suffix == ".nc" else f"imas:hdf5?path={path}"


def filled(name, quantity, version, homogeneous):
    ids = imas.IDSFactory(version).new(name)
    ids.ids_properties.homogeneous_time, ids.ids_properties.comment = homogeneous, "as measured"
    if homogeneous:
        ids.time = TIME
    ids.channel.resize(len(SIGNALS))
    for channel, values in zip(ids.channel, SIGNALS, strict=True):
        signal = getattr(channel, quantity)
        if signal.data.metadata.ndim == 2:
            channel.energy_band.resize(1)
            channel.energy_band[0].lower_bound = 100.0
        signal.data = values[None] if signal.data.metadata.ndim == 2 else values
        if not homogeneous:
            signal.time = TIME
    return ids


def put(path, version, *occurrences):
    with imas.DBEntry(address(path), "w", dd_version=version) as entry:
        for ids, occurrence in occurrences:
            entry.put(ids, occurrence)
    return path


def get(path, name, occurrence=0):
    with imas.DBEntry(address(path), "r") as entry:
        return entry.get(name, occurrence, autoconvert=False)


def copy_of(source, reading=None, spans=SPANS, verdicts=VERDICTS):
    arrays = LocalInput(str(source)).open(reading or Reading()).arrays
    target = source.parent / "out" / source.name
    judged = [(result_of(array.read(), spans, verdicts), array.paths) for array in arrays]
    return target, write_imas(source, judged, target)


@pytest.mark.parametrize("name", ["an entry", "entry.nc"])
@pytest.mark.parametrize(("version", "homogeneous"), [("3.42.0", 0), ("4.1.1", 1)])
def test_the_copy_differs_only_in_validity_which_reads_back_as_the_verdicts(tmp_path, name, version, homogeneous):
    summary = imas.IDSFactory(version).summary()
    summary.ids_properties.homogeneous_time, summary.ids_properties.comment = 2, "not judged"
    stored = [
        (filled("interferometer", "n_e_line", version, homogeneous), 1),
        (filled("soft_x_rays", "brightness", version, homogeneous), 0),
        (summary, 0),
    ]
    source = put(tmp_path / name, version, *stored)
    stamp = LocalInput(str(source)).stamp()

    copy_of(source, spans={}, verdicts={})
    target, notes = copy_of(source)

    assert notes == [] and LocalInput(str(source)).stamp() == stamp and list(target.parent.iterdir()) == [target]
    for ids, occurrence in stored:
        original, copy = (get(path, ids.metadata.name, occurrence) for path in (source, target))
        copy.validate()
        assert imas.util.get_data_dictionary_version(copy) == version
        assert all("validity" in path for path, *_ in imas.util.idsdiffgen(original, copy))
    signals = [channel.n_e_line for channel in get(target, "interferometer", 1).channel]
    assert [signal.validity for signal in signals] == [0, -2, 0, -1, -2, 0]
    assert np.flatnonzero(signals[1].validity_timed).tolist() == list(range(50, 80))
    assert [one.labels.incorrect.tolist() for one in read_labelled(target)] == [[0, 1, 0, -1, 1, 0]] * 2


@pytest.mark.filterwarnings("ignore::tdgs_pipeline.TdgsWarning")
def test_codes_follow_each_signal_s_own_time(tmp_path):
    ids = filled("interferometer", "n_e_line", "4.1.1", 0)
    fast_s = TIME[0] + np.arange(-20, 800) / 4000
    ids.channel[1].n_e_line.data, ids.channel[1].n_e_line.time = noise(820).astype(float), fast_s
    ids.channel[4].n_e_line.data, ids.channel[4].n_e_line.time = np.empty((2, 0))
    source = put(tmp_path / "entry", "4.1.1", (ids, 0))
    (shot,) = (array.read() for array in LocalInput(str(source)).open(Reading()).arrays)

    copy = get(copy_of(source, Reading(window_s=(0.12, None)))[0], "interferometer")

    copy.validate()
    codes = copy.channel[1].n_e_line.validity_timed.value
    np.testing.assert_allclose(fast_s[codes == -2][[0, -1]], [shot.time_at(50), shot.time_at(79)], atol=6e-4)
    assert (codes[fast_s < 0.119] == -1).all() and codes[-20] == 0
    assert copy.channel[4].n_e_line.validity == -2


def test_marks_of_invalid_stay_without_a_verdict_and_are_lifted_with_a_warning(tmp_path):
    ids = filled("interferometer", "n_e_line", "4.1.1", 1)
    for row in (0, 3):
        ids.channel[row].n_e_line.validity, ids.channel[row].n_e_line.validity_timed = -3, np.full(200, -3, "i4")

    target, notes = copy_of(put(tmp_path / "entry", "4.1.1", (ids, 0)))

    signals = [get(target, "interferometer").channel[row].n_e_line for row in (0, 3)]
    assert [(signal.validity, set(signal.validity_timed)) for signal in signals] == [(0, {0}), (-3, {-3})]
    assert len(notes) == 1 and "was marked invalid" in notes[0]


def test_signals_with_no_place_for_codes_are_named(tmp_path):
    source = put(tmp_path / "entry", "3.42.0", (filled("thomson_scattering", "t_e", "3.42.0", 1), 0))

    (note,) = copy_of(source)[1]

    assert "thomson_scattering" in note and "has no validity" in note


def test_other_files_have_no_imas_copy(tmp_path):
    with pytest.raises(InputError, match="is not an IMAS data entry"):
        copy_of(plain(tmp_path / "1.h5", "abcdef"))
