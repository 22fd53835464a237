"""A browser, and an analysis made by hand so that every value on the page is known."""

import os
import shutil

import numpy as np
import pytest
import xarray as xr
from playwright.sync_api import sync_playwright

import muonsight
from muonsight.report.page import write_report

SCENE = {
    "detector": {"planes": [700, 600, -600, -700], "size": [1000, 1000]},
    "object": [
        {"name": "floor", "known": True, "shape": "box", "material": "steel"}
        | {"center": [0, 0, -112], "size": [400, 300, 5]},
        {"name": "secret", "shape": "sphere", "material": "Au", "center": [0, 0, 0], "radius": 9},
    ],
}


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    """The Chromium that $CHROMIUM names, or the one on PATH."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("needs Chromium: put it on PATH, or name it in CHROMIUM")
    return playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Open a file and wait until its figures are drawn. Errors and requests fail the test."""
    pages, faults = [], []

    def open_file(path, phone=False, scripts=True):
        size = {"width": 390, "height": 700} if phone else {"width": 1366, "height": 768}
        page = browser.new_page(viewport=size, has_touch=phone, java_script_enabled=scripts)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
        page.goto(path.as_uri())
        if scripts:
            page.locator("figure:has(.live):not(.ready)").first.wait_for(state="detached")
        return page

    yield open_file
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def open_report(visit, tmp_path):
    def write_and_open(image, results, **how):
        write_report(image, results, tmp_path / "report.html")
        return visit(tmp_path / "report.html", **how)

    return write_and_open


def make_image(voxel=10.0, size=(440, 360, 300)):
    """A tungsten block and a copper cylinder, with one corner that no muon reached."""
    axes = {
        axis: np.arange((voxel - length) / 2, length / 2, voxel)
        for axis, length in zip("xyz", size, strict=True)
    }
    x, y, z = np.meshgrid(*axes.values(), indexing="ij")
    density = np.random.default_rng(0).uniform(0, 0.5, x.shape)
    density[(abs(x + 100) < 30) & (abs(y - 40) < 40) & (abs(z - 20) < 40)] = 285
    density[(np.hypot(x - 70, y) < 70) & (abs(z) < 70)] = 70
    muons = np.where((x > 180) & (y > 140), 0, 1200)
    density[muons == 0] = np.nan
    units = {"units": "1/m", "long_name": "inverse radiation length"}
    scene = muonsight.load_scene(SCENE).model_dump_json(by_alias=True, exclude_unset=True)
    variables = {
        "density": (list(axes), density.astype("f4"), units),
        "uncertainty": (list(axes), (density / 20).astype("f4"), units),
        "muons": (list(axes), muons, {"long_name": "muons through the voxel"}),
    }
    return xr.Dataset(
        variables, axes, {"scene": scene, "format_version": 1, "voxel": voxel, "method": "map"}
    )


def make_results():
    block = {
        "name": "A",
        "center": [-100, 40, 20],
        "size": [60, 80, 80],
        "volume": 384_000,
        "radiation_length": 3.51,
        "radiation_length_error": 0.12,
        "material": "W",
        "probabilities": {"Fe": 0, "Cu": 0, "Al": 0, "Pb": 0.004, "U": 0.166, "W": 0.83},
        "alike": [],
        "inside": None,
        "summary": "A block of about 60 × 80 × 80 mm, most probably tungsten.",
    }
    cylinder = block | {
        "name": "B",
        "center": [70, 0, 0],
        "size": [140, 140, 140],
        "volume": 2_155_000,
        "radiation_length": 14.3,
        "radiation_length_error": 0.5,
        "material": "Cu",
        "probabilities": {"Cu": 0.6, "brass": 0.4},
        "alike": ["brass"],
        "summary": "An object of about 140 mm, which is copper or brass.",
    }
    data = {
        "rows_read": 120_000,
        "rows_used": 118_800,
        "dropped": {"with no straight track": 1200},
        "ignored_hits": {},
        "resolution": [0.1, 0.2],
        "momentum": "none",
        "notes": ["The hits are in cm."],
    }
    settings = {
        "hits": ["run.csv"],
        "scene": "rig.toml",
        "candidates": ["Al", "Fe", "Cu", "brass", "Pb", "W", "U"],
        "command": "muonsight analyze run.csv --scene rig.toml -o out",
    }
    versions = {"format_version": 1, "muonsight_version": muonsight.__version__}
    return versions | {"objects": [block, cylinder], "data": data, "settings": settings}


@pytest.fixture
def nested(results):
    """Results in which the tungsten hangs in a hollow box, and the cylinder holds a lead ball."""
    block, cylinder = results["objects"]

    def fitted(found, **solid):
        solid = {"shape": "box", "material": "air", "center": found["center"]} | solid
        return found | {"shape": solid["shape"], "solids": [solid]}

    ball = block | {"name": "C", "center": [70, 0, 0], "material": "Pb", "inside": "B"}
    shell = cylinder | {"name": "D", "center": [-100, 40, 20], "size": [124] * 3, "wall": 2.0}
    cavity = {"name": "cavity 1", "center": shell["center"], "summary": "Empty.", "inside": "D"}
    objects = [
        fitted(block | {"inside": "D", "mass": 7.4, "mass_error": 0.3}, size=block["size"]),
        fitted(cylinder | {"mass": 17, "mass_error": 1}, shape="cylinder", radius=70, height=140),
        fitted(ball | {"mass": 3.0, "mass_error": 0.2}, shape="sphere", radius=40),
        fitted(shell | {"mass": 1.6, "mass_error": 0.1}, size=shell["size"]),
    ]
    return results | {"objects": objects, "cavities": [fitted(cavity, size=[120] * 3)]}


@pytest.fixture
def image():
    return make_image()


@pytest.fixture
def large_image():
    return make_image(4.0, (400, 400, 400))


@pytest.fixture
def results():
    return make_results()
