"""Each page's examples run, in order, in an empty folder."""

import re
from pathlib import Path

import manual
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", list(filter(manual.has_examples, PAGES)), ids=lambda p: p.name)
def test_examples_run_and_make_the_pictures_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual.run(page)
    assert all(made.exists() for made in manual.pictures(page).values())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\|.*?\]\((\S+\.md)\)", PAGES[0].read_text(encoding="utf-8"), re.M)
    assert set(PAGES[1:]) <= {ROOT / name for name in listed}
