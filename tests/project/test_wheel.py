from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_the_model_the_configs_and_the_templates(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        names = archive.namelist()
    assert len(names) == len(set(names))
    assert {
        "tdgs_pipeline/similarity/bundled.safetensors",
        "tdgs_pipeline/configs/default.yaml",
        "tdgs_pipeline/report/templates/shot.html",
    } <= set(names)
