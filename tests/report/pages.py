"""Writing pages, and reading them as a person does."""

import csv
import io

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from tdgs_pipeline.outputs.verdicts import as_record
from tdgs_pipeline.report.campaign_page import write_campaign_report
from tdgs_pipeline.report.shot_page import write_shot_page


def write_pages(folder, results, left_out=()):
    """The campaign's page, with the results' own as report/0.html and so on."""
    pages = [folder / "report" / f"{index}.html" for index in range(len(results))]
    for result, path in zip(results, pages, strict=True):
        write_shot_page(result, path, folder / "report.html")
    write_campaign_report(folder / "report.html", zip(map(as_record, results), pages, strict=True), left_out)
    return folder / "report.html"


def settle(page):
    """A plot in sight is noticed in one frame, and drawn in the next."""
    page.evaluate("async () => { for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame); }")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def texts(scope, selector):
    return scope.locator(selector).all_text_contents()


def table(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.locator(f"{selector} tr:has(td)").evaluate_all(cells)


def download(page, path):
    with page.expect_download() as event:
        page.get_by_role("button", name="Download labels").click()
    event.value.save_as(path)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def coloured(screenshot, colour, tolerance=0.02):
    """Which pixels of a screenshot have the colour."""
    return (np.abs(imread(io.BytesIO(screenshot))[..., :3] - to_rgb(colour)) < tolerance).all(axis=2)
