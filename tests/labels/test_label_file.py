import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdgs_pipeline.core.checksums import channel_checksums
from tdgs_pipeline.core.errors import InputError, TdgsWarning, UsageError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.core.spreadsheet import escape_cell, unescape_cell
from tdgs_pipeline.core.verdict import Fault
from tdgs_pipeline.labels.labelled import read_labelled
from tests.reading.files import TIME, hdf5, noise, only_shot, plain

HEADER = "shot,channel,label\n"


@pytest.fixture
def shots(tmp_path):
    for shot in (4711, 4712, 4713):
        plain(tmp_path / f"shots/{shot}.h5", ["a", "b 1", "007"])
    return tmp_path / "shots"


def read(shots, text, unlisted=None):
    path = shots.parent / "labels.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(read_labelled(shots, labels=path, unlisted=unlisted))


def labels(shots, text, unlisted=None):
    return [one.labels.incorrect.tolist() for one in read(shots, text, unlisted)]


def test_one_shot_outranks_a_range_which_outranks_all(shots):
    text = HEADER + "4712,a,\u22121.0\n4712-4713,a,correct\n*,a,incorrect\n4000-5000,007,1\n4713-4713,007,0"

    assert labels(shots, text) == [[1, -1, 1], [-1, -1, 1], [0, -1, 0]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffshot,channel,label\r\n4711,b 1,incorrect\r\n4711,007,incorrect\r\n",
        "sep=;\nFaults of May;;\n\nLabel; Channel ;SHOT;note\nBad;B  1;4.711;a, b\n;;;\n1,0;7;4711,0\n",
        'shot\tchannel\tlabel\n"4,711"\tb\u00a01\tdead\n# a note\n04711\t7.0\t1.0\n',
        'shot, channel, label\r4700 \u2013 4711, b 1, INCORRECT\r4711, "007", incorrect\r',
    ],
)
def test_as_spreadsheets_save_it(shots, text):
    assert labels(shots, text, "correct") == [[0, 1, 1], [0, 0, 0], [0, 0, 0]]


def test_a_list_of_faults_needs_unlisted(shots):
    with pytest.raises(UsageError, match='`unlisted="correct"` or `unlisted="unknown"`'):
        labels(shots, HEADER + "*,a,incorrect")
    assert labels(shots, HEADER + "*,a,incorrect", "unknown") == [[1, -1, -1]] * 3


def test_the_csv_overrides_the_file(tmp_path):
    shot = plain(tmp_path / "1.h5", incorrect=[1, 1, 0, 0], planted_fault=["jump", "dead", "", ""])

    (one,) = read(shot, HEADER + "1,a,correct\n1,c,noise")

    assert one.labels.incorrect.tolist() == [0, 1, 1, 0]
    assert one.labels.faults == (None, Fault.DEAD, Fault.NOISE, None)
    with pytest.warns(TdgsWarning, match="overrides 1 label "):
        assert labels(shot, HEADER + "1,a,incorrect", "correct") == [[1, 0, 0, 0]]


def test_rows_for_absent_shots_are_counted(shots):
    with pytest.warns(TdgsWarning, match="2 rows are for shots"):
        labels(shots, HEADER + "4711,a,correct\n1,a,correct\n2-9,z,incorrect")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "4711,b 2,correct", "line 2: shot 4711 has no channel 'b 2'. Is it b 1"),
        (HEADER + "*,2,correct", "has no channel '2'"),
        (HEADER + "4711,a,correct\n4711,a,incorrect", "lines 2 and 3 disagree"),
        (HEADER + "4711,a,TRUE", "line 2: the label 'true'"),
        (HEADER + "4711,a", "line 2: the label ''"),
        (HEADER + "4711,a,correct\n,b 1,correct", "line 3: the shot is empty"),
        (HEADER + "4711-13,a,correct", "runs backward"),
        (HEADER + "4.7E+03,a,correct", "may have lost digits"),
        ("4711,a,correct", "no header row"),
        ((HEADER + "4711,é,correct").encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_fault_in_the_file_is_named(shots, text, cause):
    with pytest.raises(InputError, match=f"labels.csv: .*{cause}"):
        labels(shots, text)


def test_a_channel_of_two_arrays_needs_the_array(tmp_path):
    shot = hdf5(tmp_path / "1.h5", {"ece/te": noise(3, 200), "sxr/data": noise(3, 200), "time": TIME})

    with pytest.raises(InputError, match=r"is in /ece/te and /sxr/data. Add an `array` column"):
        labels(shot, HEADER + "1,2,correct")
    assert labels(shot, "shot,array,channel,label\n1,sxr,2,1\n1,/ece/te,1,0") == [[0, -1, -1], [-1, 1, -1]]


def test_a_shot_may_be_spread_over_files(tmp_path):
    plain(tmp_path / "shots/loops_1.h5", "abc")
    plain(tmp_path / "shots/probes_1.h5", "xyz")

    assert labels(tmp_path / "shots", HEADER + "1,y,1\n1,a,1", "correct") == [[1, 0, 0], [0, 1, 0]]


def test_corrected_verdicts_are_labels(tmp_path, tdgs_command):
    names = ["=1+1", "'=x", "same", "same", "1-2"]
    for folder in "ab":
        plain(tmp_path / f"shots/{folder}/1.h5", names)
    assert tdgs_command("clean", tmp_path / "shots", "--out", tmp_path / "out", "--jobs", 1).status == 0
    with (tmp_path / "out/verdicts.csv").open(newline="") as stream:
        rows = sorted(csv.DictReader(stream), key=lambda row: row["file"])
    for at, row in enumerate(rows):
        row.update(
            verdict="incorrect" if at in (0, 3, 9) else "correct", channel=row["channel"].replace("1-2", "2-Jan")
        )
    text = "\n".join(",".join(f'"{cell}"' for cell in cells) for cells in [rows[0], *(row.values() for row in rows)])
    expected = [[1, 0, 0, 1, 0], [0, 0, 0, 0, 1]]

    assert labels(tmp_path / "shots", text) == expected
    assert labels(tmp_path / "shots", "\n".join(text.splitlines()[:6])) == [expected[0], [-1] * 5]
    assert labels((tmp_path / "shots").rename(tmp_path / "moved"), text) == expected


def test_a_review_needs_no_correct_channel(shots):
    assert labels(shots, "shot,channel,label,review\n4711,a,incorrect,decided") == [[1, -1, -1], [-1] * 3, [-1] * 3]


def test_a_review_of_other_samples_is_left_out(shots):
    checksum = channel_checksums(only_shot(shots / "4711.h5"))[0]
    text = f"shot,channel,label,review,samples\n4711,a,1,decided,k{checksum}\n4711,b 1,1,decided,k{checksum}"

    with pytest.warns(TdgsWarning, match="left out 1 row reviewed on other samples"):
        assert labels(shots, text)[0] == [1, -1, -1]


def test_a_row_does_not_reach_the_like_named_channel_of_another_file(tmp_path):
    for name in ("ece", "sxr"):
        hdf5(tmp_path / f"shots/{name}_1.h5", {f"{name}/data": noise(3, 200), "time": TIME})

    with pytest.raises(InputError, match=r"is in /ece/data and /sxr/data. Add an `array` column"):
        labels(tmp_path / "shots", HEADER + "1,2,correct")


def test_in_a_moved_archive_rows_keep_to_their_own_file(tmp_path):
    for shot in (85166, 85167, 85168):
        plain(tmp_path / f"shots/{shot}/bolo.h5", "abc")
    text = "file,shot,channel,label\n/old/85166/bolo.h5,bolo,a,1\nC:\\old\\85168\\bolo.h5,bolo,b,0\n"

    assert labels(tmp_path / "shots", text) == [[1, -1, -1], [-1] * 3, [-1, 0, -1]]
    with pytest.warns(TdgsWarning, match="1 row is for shots"):
        assert labels(tmp_path / "shots", text + "/old/85169/bolo.h5,bolo,c,1")[1] == [-1] * 3


def test_a_skipped_channel_stays_unknown(shots):
    (shots.parent / "labels.csv").write_text(HEADER + "*,a,incorrect")
    read = read_labelled(shots, Reading(skip="a"), shots.parent / "labels.csv", "correct")

    assert [one.labels.incorrect.tolist() for one in read] == [[-1, 0, 0]] * 3


@given(st.text("=+-@' \t\ra1", max_size=4))
def test_an_escaped_cell_is_no_formula_and_reads_back(text):
    cell = escape_cell(text)

    assert not cell.lstrip(" ").startswith(tuple("=+-@")) and not cell.startswith(("\t", "\r"))
    assert unescape_cell(cell) == text
