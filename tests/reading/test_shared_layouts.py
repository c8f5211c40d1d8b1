import json

import pytest

from tdgs_pipeline.cleaning.clean import clean
from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.core.verdict import Verdict
from tdgs_pipeline.reading.shots import read_shots
from tests.reading.files import assert_its_machine_file_reads_it


def test_every_example_gives_its_expected_result(shared):
    for name, expected in json.loads((shared / "layouts/expected.json").read_text()).items():
        path = shared / "layouts" / name
        if expected.get("refused"):
            with pytest.raises(InputError, match=f"^{path}: [^\n]+$"):
                read_shots(path)
            continue
        for shot, array in zip(read_shots(path), expected["arrays"], strict=True):
            result = clean(shot)
            verdicts = [Verdict.CORRECT] * array["channels"]
            for verdict in (Verdict.INCORRECT, Verdict.MISSING):
                for row in array[verdict]:
                    verdicts[row] = verdict
            assert list(result.verdicts) == verdicts, name
            assert list(shot.channels) == array.get("names", list(shot.channels)), name
            assert (shot.time_at(0), shot.time_at(shot.span[1] - 1)) == pytest.approx((0.1, 0.7), abs=0.005), name


def test_every_example_is_read_the_same_by_its_printed_layout(shared, tmp_path):
    expected = json.loads((shared / "layouts/expected.json").read_text(encoding="utf-8"))
    readable = [shared / "layouts" / name for name, outcome in expected.items() if "arrays" in outcome]

    for path in (*readable, shared / "cases/shot_data_85270.mat"):
        assert_its_machine_file_reads_it(path, tmp_path)
