from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_file_that_the_package_reads(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        names = archive.namelist()
    assert len(names) == len(set(names))
    assert {
        "tdgs_pipeline/similarity/bundled.safetensors",
        "tdgs_pipeline/configs/default.yaml",
        "tdgs_pipeline/report/templates/shot.html",
        "tdgs_pipeline/report/templates/uplot/uPlot.iife.min.js",
        "tdgs_pipeline/reading/laboratories/tcv.yaml",
        "tdgs_pipeline/__init__.pyi",
        "tdgs_pipeline/py.typed",
    } <= set(names)
