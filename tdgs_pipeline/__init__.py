"""Find the incorrect channels of a multi-channel fusion diagnostic, shot by shot."""

from importlib import import_module
from typing import Any

# Names load on first use, so that importing the package loads no torch.
_HOMES = {
    "Campaign": "campaign.run",
    "Fault": "core.verdict",
    "FloorsNotMet": "evaluation.choice",
    "OperatingPoint": "core.settings",
    "Reading": "core.reading",
    "Result": "core.result",
    "Shot": "core.shot",
    "TdgsError": "core.errors",
    "Verdict": "core.verdict",
    "clean": "cleaning.clean",
    "clean_files": "campaign.run",
    "evaluate": "evaluation.evaluate",
    "inspect": "reading.inspection",
    "load_model": "similarity.model",
    "mask": "cleaning.masks",
    "masked": "cleaning.masks",
    "measures": "evaluation.measures",
    "plot_measures": "report.measure_figures",
    "read_result": "outputs.results",
    "plot": "report.plot",
    "repair": "cleaning.repair",
    "select": "evaluation.select",
    "simulate": "simulation.simulate",
    "train": "training.train",
    "write_evaluation_page": "report.evaluation_page",
    "read_labelled": "labels.labelled",
    "read_shots": "reading.shots",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
