"""The packaged machine files, which hold what the files of a laboratory do not say about themselves."""

from functools import cache
from pathlib import Path

from tdgs_pipeline.core.errors import SettingsError
from tdgs_pipeline.core.reading import NONE, Reading
from tdgs_pipeline.core.words import folded
from tdgs_pipeline.reading.catalogue import Catalogue
from tdgs_pipeline.reading.shapes import PLAIN_SIGNALS
from tdgs_pipeline.reading.tree import name_of

FOLDER = Path(__file__).parents[1] / "laboratories"
_PATHS_TRIED = 8


class Laboratory(Reading):
    """It is `recognised_by` any path that matches one of the globs, and has all of that glob's names.

    The names are those of attributes, members or dimensions. `time` lists alternatives.
    """

    recognised_by: dict[str, tuple[str, ...]] = {}  # noqa: RUF012

    def recognises(self, catalogue: Catalogue) -> bool:
        for glob, names in self.recognised_by.items():
            for path in catalogue.matching(glob, _PATHS_TRIED):
                dims = catalogue.nodes[path].dims if path in catalogue.nodes else ()
                present = {folded(name_of(dim)) for dim in dims}
                if all(folded(name) in present or folded(name) in catalogue.facts(path) for name in names):
                    return True
        return False


@cache
def packaged() -> dict[str, Laboratory]:
    return {file.stem: Laboratory.from_yaml(file) for file in sorted(FOLDER.glob("*.yaml"))}


def laboratory_of(catalogue: Catalogue, name: str | None) -> tuple[str, Reading]:
    """The one with this name, or else the one that is recognised. Without one, no name and no options."""
    if name == NONE or (name is None and PLAIN_SIGNALS in catalogue.nodes):
        return "", _no_options()
    if name and name not in packaged():
        raise SettingsError(f"There is no packaged machine file {name}. Choose from {', '.join(packaged())}.")
    name = name or next((name for name, laboratory in packaged().items() if laboratory.recognises(catalogue)), "")
    return name, packaged().get(name) or _no_options()


@cache
def _no_options() -> Reading:
    return Reading()
