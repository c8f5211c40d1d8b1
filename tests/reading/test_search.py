import subprocess
import sys

import pytest

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.reading import Reading
from tdgs_pipeline.reading.contents import OUTPUT_MARK
from tdgs_pipeline.reading.inputs import LocalInput
from tdgs_pipeline.reading.search import find_inputs
from tdgs_pipeline.reading.shots import open_input, read_shots
from tests.reading.files import TIME, hdf5, noise, plain
from tests.reading.writers import WRITERS


def test_a_search_finds_each_input_once_and_counts_the_rest(tmp_path):
    for name in ("10.h5", "9.HDF5", "deep/master.h5", "deep/1.h5", ".hidden/2.h5", "._9.h5", "notes.md"):
        plain(tmp_path / name)
    for layout in ("imas_hdf5", "zarr_3"):
        WRITERS[layout](tmp_path, noise(3, 200), TIME, "abc")
    (tmp_path / "deep/loop").symlink_to(tmp_path)

    search = find_inputs([tmp_path, tmp_path / "10.h5", tmp_path / "absent.h5"])

    found = [(str(source.path.relative_to(tmp_path)), source.named) for source in search.inputs]
    unnamed = [(name, False) for name in ("3.zarr", "9.HDF5", "deep/1.h5", "deep/master.h5", "imas")]
    assert found == [*unnamed[:2], ("10.h5", True), *unnamed[2:], ("absent.h5", True)]
    assert search.skipped == 1


def test_files_with_no_array_and_our_outputs_are_skipped_unless_named(tmp_path):
    lone = hdf5(tmp_path / "lone.h5", {"ip": noise(200), "time": TIME})
    result = hdf5(tmp_path / "result.h5", {"similarity": noise(40, 40)}, **{OUTPUT_MARK: "result"})
    copy = hdf5(tmp_path / "copy.h5", {"signals": noise(4, 200), "time": TIME}, **{OUTPUT_MARK: "masked"})

    assert [open_input(LocalInput(str(path), named=False), Reading()) for path in (lone, result, copy)] == [None] * 3
    assert len(read_shots(copy)) == 1
    for path, cause in [(lone, "holds no array"), (result, "is an output of tdgs")]:
        with pytest.raises(InputError, match=cause):
            read_shots(path)


def test_a_plain_file_needs_no_heavy_import(tmp_path):
    script = "import sys, tdgs_pipeline as tdgs; tdgs.read_shots(sys.argv[1])[0].read(); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", script, plain(tmp_path / "a.h5")], capture_output=True, text=True, check=True
    )

    assert not {"torch", "scipy", "pandas", "xarray", "zarr", "hdf5plugin", "yaml"} & set(run.stdout.split())


def test_an_imas_entry_is_one_input_however_its_files_are_named(tmp_path):
    entry = WRITERS["imas_hdf5"](tmp_path, noise(3, 200), TIME, "abc")
    files = sorted(entry.glob("*.h5"))

    assert len(files) > 1
    assert [source.path for source in find_inputs(files).inputs] == [entry / "master.h5"]
    assert [source.path for source in find_inputs([*files, entry]).inputs] == [entry]
