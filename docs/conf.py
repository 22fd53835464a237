"""Sphinx's settings, for `make docs`. The README is the front page, and its tables set the menu."""

import re
import shutil
from pathlib import Path

from muonsight import __version__

project, release = "muonsight", __version__
root_doc, include_patterns = "README", ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*/*.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title = "furo", f"muonsight {release}"
myst_heading_anchors = 3
default_role = "literal"  # docstrings quote names in single backticks
autodoc_typehints, autodoc_member_order = "none", "bysource"
napoleon_use_ivar = True
suppress_warnings = ["misc.highlighting_failure"]  # some excerpts of TOML end in "..."


def add_menu(app, name, source):
    if name == root_doc:
        for caption, table in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", source[0], re.M):
            pages = "\n".join(re.findall(r"\]\((\S+)\.md\)", table))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def add_front_page(app, error):
    if not error:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_menu)
    app.connect("build-finished", add_front_page)
