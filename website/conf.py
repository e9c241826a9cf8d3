"""Sphinx's settings. `build.py` gathers the pages, and runs it."""

import logging
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext.napoleon import GoogleDocstring

project = html_title = "ocued-kit"
extensions = ["myst_nb", "sphinx.ext.autodoc"]

# Markdown is read as GitHub reads it, and a notebook shows the outputs that it has stored.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 6
nb_execution_mode = "off"

default_role = "literal"  # Docstrings put code between single backticks.
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_mock_imports = ["gymnasium", "jaxmarl", "pettingzoo"]  # Only the adapters need these.
add_module_names = False
python_use_unqualified_type_names = True
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = False
mathjax_path = "mathjax/MathJax.js?config=TeX-AMS-MML_HTMLorMML-full"
mathjax2_config = {
    "tex2jax": {"processClass": "math"},
    "HTML-CSS": {
        "availableFonts": [],
        "preferredFont": None,
        "webFont": "STIX-Web",
    },  # Its one font.
    "showMathMenu": False,
}


def copy_mathjax(app: Sphinx) -> None:
    """The site has its own MathJax, so that a reader's browser asks no other host for anything."""
    source = files("jupyter_server_mathjax") / "static"
    shutil.copytree(source, Path(app.outdir, "_static/mathjax"), dirs_exist_ok=True)


def list_arguments(app: Sphinx, *details: Any) -> None:
    """Lay out an `Args:` section. Napoleon's own hook takes a sentence with a colon for a type."""
    lines = details[-1]
    if "Args:" in lines:
        lines[:] = GoogleDocstring(lines).lines()


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", copy_mathjax)
    app.connect("autodoc-process-docstring", list_arguments)
    # Some classes are public in two modules. Both pages show them, which Sphinx would warn of.
    python_domain = logging.getLogger("sphinx.sphinx.domains.python")
    python_domain.addFilter(lambda record: "duplicate object" not in str(record.msg))
