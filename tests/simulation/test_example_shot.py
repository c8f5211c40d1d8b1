import json
from pathlib import Path

from tdgs_pipeline.labels.labelled import read_labelled

DATA = Path(__file__).parents[2] / "data"


def test_the_example_shot_is_judged_as_it_is_labelled(tdgs_command):
    [labelled] = read_labelled([DATA])
    judged = json.loads(tdgs_command("clean", DATA, "--json").out)
    assert [channel["verdict"] == "incorrect" for channel in judged["channels"]] == labelled.labels.incorrect.tolist()
    assert len(judged["good"]) == 9
