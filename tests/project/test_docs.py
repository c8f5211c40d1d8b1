import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import tdgs_pipeline as tdgs

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    addresses = (urlsplit(token.attrs.get("href") or token.attrs.get("src") or "") for token in inline)
    local = (address for address in addresses if not address.scheme and (address.path or address.fragment))
    return [((page.parent / unquote(each.path or page.name)).resolve(), each.fragment) for each in local]


def anchors(page):
    parsed = tokens(page)
    headings = (parsed[index + 1].content for index, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code(page, language):
    return "".join(token.content for token in tokens(page) if token.type == "fence" and token.info == language)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{target.name}#{heading}"
        for target, heading in links(page)
        if not target.exists() or (heading and heading not in anchors(target))
    ]
    assert not broken


def test_the_readme_links_every_page():
    assert set(DOCS.resolve().glob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_the_guide_pictures_every_kind_of_fault():
    pictures = {target.stem for target, _ in links(DOCS / "faults.md") if target.suffix == ".png"}
    assert pictures == set(tdgs.Fault)


def test_the_reference_is_current_and_has_every_public_name():
    written = (DOCS / "api.md").read_text(encoding="utf-8")
    is_current = written == runpy.run_path(str(ROOT / "scripts" / "make_api_reference.py"))["reference"]()
    assert is_current, "Run: python scripts/make_api_reference.py"
    assert set(re.findall(r"### `tdgs\.(\w+)`", written)) == set(tdgs.__all__)


def test_the_tutorial_runs_as_written_and_finds_its_lasting_fault(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    tutorial = DOCS / "tutorial.md"
    printed = run("bash", "-e", "-x", "-c", code(tutorial, "sh"))
    run(sys.executable, "-c", code(tutorial, "python"))

    (promised,) = re.findall(r"`(broke .*?)`", tutorial.read_text(encoding="utf-8"))
    assert re.search(f"ece_13 .*{re.escape(promised)}", printed)
    for output in ("out/report.html", "evaluation.html", "cautious/verdicts.csv", "10001.png"):
        assert (tmp_path / output).is_file()
    assert len(list(tmp_path.glob("out/repaired/*.h5"))) == 20
