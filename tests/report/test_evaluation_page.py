from dataclasses import replace

import pytest

import tdgs_pipeline as tdgs
from tests.evaluation.judged import assess, by_health


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    names = {"file": "/archive" * 30 + "/7.h5", "shot": "7"}
    evaluation = assess([by_health([0.9, 0.9, 0.1, 0.9, 0.1], [0, 0, 0, 1, 1], **names)], "<b>$\\ours$")
    evaluation = replace(evaluation, warning="It was trained on these.", failed=("8.h5: is damaged.",))
    path = tmp_path_factory.mktemp("evaluation") / "page.html"
    tdgs.write_evaluation_page([evaluation, replace(evaluation, model="other", warning=None)], path)
    return path


def test_the_page_opens_on_the_errors_and_on_what_weakens_them(page, visit, written):
    visit(written)
    assert (
        page.inner_text("header").split("\n\n")[1]
        == "<b>$\\ours$ missed 1 of 2 faulty channels, and raised 1 false alarm."
    )
    assert [line in page.inner_text("header") for line in ("trained on these", "8.h5: is damaged.")] == [True, True]
    assert page.locator("section", has_text="Missed").filter(has_text="in shots").first.locator(
        "td"
    ).all_inner_texts() == ["3", "7", "1"]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
