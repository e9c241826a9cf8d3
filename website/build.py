"""Build the course, the manual and an API reference as a static site. No notebook is run.

The pages are written for GitHub, so Sphinx gets copies of them. Any warning fails the build,
and a link to a page, heading, picture or file that is not there gives one.
"""

import argparse
import ast
import html
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

import nbformat
from nbformat.v4 import new_markdown_cell

HERE = Path(__file__).parent
ROOT = HERE.parent
LINK = re.compile(r"\[([^\]]+)\]\((?!\w+:)([^)#\s]+)(#[^)\s]*)?\)")
GITHUB = re.compile(r"https://github\.com/([^/]+/[^/]+)/(?:tree|blob)/")
COLAB = "https://colab.research.google.com/github/"


def colab_folder(address: str) -> str:
    """The address at which Colab opens a GitHub folder, from the one that a browser shows."""
    address = urlsplit(address.strip())._replace(query="", fragment="").geturl().rstrip("/")
    if not GITHUB.match(address):
        sys.exit("Give the address of the notebooks' folder on GitHub, as your browser shows it.")
    return GITHUB.sub(rf"{COLAB}\1/blob/", address)


def with_links(text: str, page: Path, root: Path, out: Path) -> str:
    """Copy the files that a page links to. A link to a folder becomes text, as it has no page."""

    def adapt(link: re.Match) -> str:
        target = (page.parent / link[2]).resolve()
        if target.is_dir():
            return link[1]
        if target == root / "README.md":
            return link[0].replace("README.md", "index.md")
        if target.is_file() and target.suffix not in (".md", ".ipynb"):
            write(out / target.relative_to(root), target.read_bytes())
        return link[0]

    return LINK.sub(adapt, text)


def lesson(path: Path, root: Path, out: Path, colab: str) -> str:
    """A notebook with its links adapted, and a button for Colab."""
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = with_links(cell.source, path, root, out)
    if colab:
        address = f"{colab}/{quote(path.relative_to(root / 'notebooks').as_posix())}"
        button = f'<p><a class="colab" href="{html.escape(address)}">Open in Colab</a></p>'
        heading, _, rest = notebook.cells[0].source.partition("\n")
        notebook.cells[0] = new_markdown_cell(f"{heading}\n\n{button}\n\n{rest}")
    return nbformat.writes(notebook)


def api(root: Path) -> dict[str, str]:
    """A page for each module that has an `__all__`, by the name of its file."""
    pages = {}
    for path in root.glob("ocued_*/**/*.py"):
        if public := re.search(r"^__all__ = (\[[^]]*])", path.read_text("utf-8"), re.MULTILINE):
            name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            # The list of names also has the constants, which autodoc leaves out.
            listed = ", ".join(f"`{each}`" for each in ast.literal_eval(public[1]))
            pages[name] = f"{name}\n{'=' * len(name)}\n\n{listed}\n\n.. automodule:: {name}\n"
    return {f"api/{name}.rst": pages[name] for name in sorted(pages)}


def contents(caption: str, pages: list[str]) -> str:
    """A part of the side bar."""
    return "\n".join(
        ["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]
    )


def gather(root: Path, out: Path, colab: str) -> None:
    """Write Sphinx's sources in `out`."""

    def names(*patterns: str) -> list[str]:
        found = (path for pattern in patterns for path in sorted(root.glob(pattern)))
        return [path.relative_to(root).as_posix() for path in found]

    notebooks = names("notebooks/[0-9]*.ipynb", "notebooks/labs/[0-9]*.ipynb")
    pages = {name: lesson(root / name, root, out, colab) for name in notebooks}
    for name in names("README.md", "CHANGELOG.md", "notebooks/README.md", "docs/*.md"):
        pages[name] = with_links((root / name).read_text("utf-8"), root / name, root, out)

    # The manual's pages come in the order of the README's last links to them, which are its table.
    home, reference = pages.pop("README.md"), api(root)
    manual = sorted(names("docs/*.md", "CHANGELOG.md"), key=lambda name: home.rfind(f"({name})"))
    home += contents("Course", ["notebooks/README.md", *notebooks]) + contents("Manual", manual)
    pages["index.md"] = home + contents("API reference", [*reference])
    for name, text in (pages | reference).items():
        write(out / name, text.encode())


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def build(root: Path, colab: str = "") -> None:
    """Build the site of the clone at `root`, in its `build/site`."""
    colab = colab and colab_folder(colab)
    work, site = root / "build/sphinx", root / "build/site"
    for folder in (work, site):  # So that no deleted page stays, and every link is checked anew.
        shutil.rmtree(folder, ignore_errors=True)
    gather(root.resolve(), work / "pages", colab)
    sphinx = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "--conf-dir", HERE]
    if subprocess.run([*sphinx, work / "pages", work / "html"]).returncode:
        sys.exit(f"No site was written. Mend the originals of these pages in {work / 'pages'}.")
    shutil.rmtree(work / "html/.doctrees")
    (work / "html").rename(site)
    (site / ".nojekyll").touch()  # Else GitHub Pages leaves out the folder `_static`.
    print(f"Open {site / 'index.html'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--colab", default="", help="The notebooks' folder on GitHub.")
    build(ROOT, parser.parse_args().colab)
