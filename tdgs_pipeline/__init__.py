"""Find the incorrect channels of a multi-channel fusion diagnostic, shot by shot."""

from importlib import import_module
from typing import Any

# Names load on first use, so that importing the package loads no torch.
_HOMES = {
    "Campaign": "campaign.run",
    "Fault": "core.verdict",
    "OperatingPoint": "core.settings",
    "Reading": "core.reading",
    "Result": "core.result",
    "Shot": "core.shot",
    "TdgsError": "core.errors",
    "Verdict": "core.verdict",
    "clean": "cleaning.clean",
    "clean_files": "campaign.run",
    "load_model": "similarity.model",
    "mask": "cleaning.masks",
    "masked": "cleaning.masks",
    "read_result": "io.results",
    "plot": "report.plot",
    "repair": "cleaning.repair",
    "simulate": "simulation.simulate",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
