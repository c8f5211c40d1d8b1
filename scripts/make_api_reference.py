"""Write docs/api.md from the signatures and docstrings of the public names.

python scripts/make_api_reference.py
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "api.md"
PACKAGE = "tdgs_pipeline"
WIDTH = 100

# A public name is listed under the first of these modules or packages that holds it.
SECTIONS = {
    "Cleaning": ("cleaning.clean", "campaign.run", "cleaning", "campaign", "report.plot"),
    "Results": ("core.result", "core.verdict", "outputs"),
    "Shots and labels": ("reading", "labels", "core.shot", "core.reading", "core.labels", "simulation"),
    "Models": ("training", "similarity.model", "core.settings"),
    "Measuring and choosing": ("evaluation", "report"),
    "Distances": ("similarity.distances",),
    "Errors": ("core.errors",),
}
RETURNED = (
    "core.findings.Finding",
    "core.findings.Event",
    "cleaning.corrections.Correction",
    "training.train.Training",
    "evaluation.assessment.Evaluation",
    "evaluation.select.Selection",
)
OPENING = """\
<!-- Written by scripts/make_api_reference.py. To change this page, change the docstrings and run that. -->
# Python reference

After `import tdgs_pipeline as tdgs`. N counts channels, and T samples. Rows count from 0, and channel numbers from 1.
For examples, see the [tutorial](tutorial.md#in-python) and [notebooks](notebooks.md)."""


def reference() -> str:
    package = griffe.load(PACKAGE, search_paths=[ROOT], docstring_parser="numpy", allow_inspection=False)
    public = [alias.final_target for alias in package.members.values() if alias.is_alias and not alias.runtime]
    public.sort(key=lambda member: (_home(member), member.is_class, member.name))
    sections = {
        title: {f"tdgs.{member.name}": member for member in members}
        for title, members in groupby(public, lambda member: _home(member)[1])
    }
    sections["What they return"] = {package[path].name: package[path] for path in RETURNED}

    contents = ((title, ", ".join(map(_link, members))) for title, members in sections.items())
    blocks = [OPENING, _table(("Section", "Names"), contents)]
    for title, members in sections.items():
        blocks.append(f"## {title}")
        for name, member in members.items():
            blocks += [f"### `{name}`", *(_class(member) if member.is_class else _function(member))]
    return "\n\n".join(blocks) + "\n"


def _home(member: griffe.Object) -> tuple[int, str]:
    homes = [(f"{PACKAGE}.{module}.", title) for title, modules in SECTIONS.items() for module in modules]
    for rank, (prefix, title) in enumerate(homes):
        if member.path.startswith(prefix):
            return rank, title
    raise SystemExit(f"{member.path} belongs to none of the SECTIONS.")


def _link(name: str) -> str:
    return f"[`{name.removeprefix('tdgs.')}`](#{name.replace('.', '').lower()})"


def _function(function: griffe.Function) -> Iterator[str]:
    yield _signature(function.name, function)
    yield from _docstring(function)


def _class(cls: griffe.Class) -> Iterator[str]:
    if (constructor := cls.members.get("__init__")) and constructor.lineno:
        yield _signature(cls.name, constructor, returns=False)
    yield from _docstring(cls)
    bases = ", ".join(f"`{base}`" for base in cls.bases)
    members = {name: member for name, member in cls.all_members.items() if not name.startswith(("_", "model_config"))}
    if "StrEnum" in bases:
        values = ", ".join(f"`{name}`" for name in members)
        yield f"Each member equals its name in lower case: {values}."
    elif members:
        described = _described_attributes(cls)
        rows = dict(described.get(name, ((name,), _prose(member))) for name, member in members.items())
        briefs = (", ".join(_brief(members[name]) for name in names) for names in rows)
        yield _table(("Member", "Meaning"), zip(briefs, rows.values(), strict=True))
    elif bases:
        yield f"Derives from {bases}."


def _signature(name: str, function: griffe.Function, returns: bool = True) -> str:
    parameters = _parameters(function, annotated=True)
    ending = f" -> {function.returns}" if returns else ""
    line = f"{name}({', '.join(parameters)}){ending}"
    if len(line) > WIDTH:
        line = "\n".join([f"{name}(", *(f"    {parameter}," for parameter in parameters), f"){ending}"])
    return f"```text\n{line}\n```"


def _parameters(function: griffe.Function, annotated: bool) -> list[str]:
    texts = []
    for parameter in function.parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only and "*" not in texts:
            texts.append("*")
        annotation, equals = (f": {parameter.annotation}", " = ") if annotated else ("", "=")
        if parameter.name not in ("self", "cls"):
            texts.append(parameter.name + annotation + (f"{equals}{parameter.default}" if parameter.default else ""))
    return texts


def _brief(member: griffe.Object) -> str:
    if member.is_function:
        return f"`{member.name}({', '.join(_parameters(member, annotated=False))})`"
    return f"`{member.name}: {member.annotation}`" if member.annotation else f"`{member.name}`"


def _sections(member: griffe.Object, kind: type) -> list:
    return [part.value for part in (member.docstring.parsed if member.docstring else ()) if isinstance(part, kind)]


def _prose(member: griffe.Object) -> str:
    return "\n\n".join(_sections(member, griffe.DocstringSectionText))


def _docstring(member: griffe.Object) -> Iterator[str]:
    if prose := _prose(member):
        yield prose
    for parameters in _sections(member, griffe.DocstringSectionParameters):
        alike = groupby(parameters, lambda parameter: parameter.description)
        yield _table(("Parameter", "Meaning"), ((", ".join(f"`{p.name}`" for p in ps), text) for text, ps in alike))
    for returns in _sections(member, griffe.DocstringSectionReturns):
        yield from (f"Returns: {each.description or each.annotation}" for each in returns)
    for errors in _sections(member, griffe.DocstringSectionRaises):
        yield from (f"Raises `{error.annotation}`: {error.description}" for error in errors)


def _described_attributes(cls: griffe.Class) -> dict[str, tuple[tuple[str, ...], str]]:
    """For each attribute in the docstrings, all those that share its description, and that description."""
    described = {}
    for ancestor in [*reversed(cls.mro()), cls]:
        for attributes in _sections(ancestor, griffe.DocstringSectionAttributes):
            for attribute in attributes:
                names = tuple(attribute.name.split(", "))
                described |= dict.fromkeys(names, (names, attribute.description))
    return described


def _table(header: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in [header, ("---", "---"), *rows])
    return "\n".join(f"| {left} | {right} |" for left, right in cells)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
