import re

import course
import nbformat
import pytest
import tables
from helpers import ROOT, TINY

from ocued_kit.experiment import plan
from ocued_kit.experiment.given import given

PAGES = [*ROOT.glob("*.md"), ROOT / "notebooks/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    text = page.read_text()
    if page.suffix == ".ipynb":
        cells = nbformat.reads(text, 4).cells
        text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, own_names):
    settle = plan.settle
    monkeypatch.setattr(plan, "settle", lambda each: settle([*each[:-1], given(TINY), each[-1]]))
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples(page)), {"__name__": page.stem})


@pytest.mark.parametrize("page", tables.PAGES, ids=lambda page: page.name)
def test_the_tables_of_returns_are_those_of_the_data(page):
    text = page.read_text()
    assert tables.MARKED.search(text) and tables.filled(text) == text


@pytest.mark.parametrize("page", [*PAGES, *course.NOTEBOOKS], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    for link, anchor in links:
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"
