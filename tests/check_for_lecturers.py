"""The slow tests of `make site` and `make mark`. `.ci/lecturers` builds the site, and runs them."""

import html
import re
import runpy
import subprocess
import sys
from functools import cache
from urllib.parse import unquote, urlsplit

import course
import nbformat
import pandas as pd
import pytest
from lab import CHROMIUM
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect, sync_playwright

SITE = course.ROOT / "build/site"
build = runpy.run_path(str(course.ROOT / "website/build.py"))["build"]


def tiny_clone(root, links):
    lesson = [new_markdown_cell(f"# Lesson\n\n{links}"), new_code_cell("import jax")]
    python = {"language_info": {"name": "python"}}
    pages = {
        "README.md": "# Home",
        "LICENSE": "Terms",
        "docs/page.md": "# Page\n\n## 1. What's `it`?",
        "notebooks/README.md": "# Course",
        "notebooks/0 a.ipynb": nbformat.writes(new_notebook(cells=lesson, metadata=python)),
    }
    for name, text in pages.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return root


def test_links_are_read_as_on_github_and_colab_gets_a_button(tmp_path):
    links = "[a](../docs/page.md#1-whats-it) [b](../README.md#home) [c](../LICENSE) [d](../docs)"
    build(tiny_clone(tmp_path, links), "https://github.com/OWNER/REPO/tree/main/notebooks/?tab=x")
    page = (tmp_path / "build/site/notebooks/0 a.html").read_text()
    assert "colab.research.google.com/github/OWNER/REPO/blob/main/notebooks/0%20a.ipynb" in page
    assert 'href="../docs/page.html#what-s-it"' in page
    with pytest.raises(SystemExit, match="folder on GitHub"):
        build(tmp_path, "OWNER/REPO")


@pytest.mark.parametrize(
    "link",
    [
        "[a](gone.ipynb)",
        "[a](../docs/page.md#gone)",
        "[a](#gone)",
        "[a](gone.py)",
        "![a](gone.png)",
    ],
)
def test_a_broken_link_fails_the_build(link, tmp_path, capfd):
    with pytest.raises(SystemExit, match="No site was written"):
        build(tiny_clone(tmp_path, link))
    assert "gone" in capfd.readouterr().err and not (tmp_path / "build/site").exists()


def test_every_link_in_the_built_pages_leads_somewhere():
    """Sphinx does not see links that are written as HTML."""
    ids = cache(lambda page: set(re.findall(r' id="([^"]*)"', page.read_text())))
    pages = list(SITE.rglob("*.html"))
    assert len(pages) > len(course.NOTEBOOKS)
    for page in pages:
        for link in set(re.findall(r'<\w[^<>]* (?:href|src)="(?!\w+:)([^"]*)"', page.read_text())):
            parts = urlsplit(html.unescape(link))
            target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
            assert target.is_file(), f"{page}: {link}"
            assert not parts.fragment or unquote(parts.fragment) in ids(target), f"{page}: {link}"


@pytest.fixture(scope="module")
def phone():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_page(viewport={"width": 390, "height": 844}, offline=True)


@pytest.mark.parametrize("path", course.NOTEBOOKS, ids=lambda path: path.stem)
def test_a_lesson_fits_a_phone_with_formulas_drawn_and_solutions_folded(phone, path):
    phone.goto((SITE / path.relative_to(course.ROOT).with_suffix(".html")).as_uri())
    undrawn = phone.locator(".math.notranslate:not(:has(.MathJax .mrow))")
    expect(undrawn).to_have_count(0, timeout=30_000)
    expect(phone.locator(".merror, .noError, .MathJax_Error")).to_have_count(0)
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    solution = phone.locator("details", has=phone.get_by_text("Solution", exact=True)).first
    expect(solution.locator("pre").first).to_be_hidden()
    solution.locator("summary").click()
    expect(solution.locator("pre").first).to_be_visible()


def test_the_search_finds_the_course_the_manual_and_the_api(phone):
    phone.goto((SITE / "search.html").as_uri() + "?q=staleness")
    for part in ("notebooks/", "docs/", "api/"):
        expect(phone.locator(f".search a[href^='{part}']").first).to_be_visible(timeout=60_000)


def test_a_real_notebook_earns_the_marks_of_its_answers(tmp_path):
    """The hand-out with every solution typed in, and then one of the wrong answers to the first."""
    book = nbformat.read(course.NOTEBOOKS[0], 4)
    solutions = [cell for cell in book.cells if course.tagged(cell, "solution")]
    wrong, words = next(iter(solutions[0].metadata.wrong.items()))
    book = course.hand_out(book, "kit.whl")
    book.cells += map(new_code_cell, [*map(course.code_of, solutions), wrong])
    (tmp_path / "in/Ada L").mkdir(parents=True)
    nbformat.write(book, tmp_path / "in/Ada L/Copy of it (1).ipynb")
    command = [sys.executable, course.ROOT / "scripts/mark.py", "in", "--out", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    marks = pd.read_csv(tmp_path / "out/marks.csv").filter(like=" ex ")
    assert marks.to_numpy().tolist() == [[0] + [1] * (len(solutions) - 1)]
    assert words in (tmp_path / "out/feedback/Ada L.txt").read_text()
