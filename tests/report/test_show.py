"""`show`, and the surfaces that it draws."""

import json
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scenes import DATA
from scipy.spatial.transform import Rotation
from shapes import INSIDE, outlines

import muonsight
from muonsight.cli import main
from muonsight.report.found import own_point, owners
from muonsight.report.meshes import level_surface, solid_mesh
from muonsight.scene.solids import Solid

BALL = {"name": "<i>ball</i>", "shape": "sphere", "material": "unknown", "radius": 40}
SCENE = {
    "detector": {"planes": [-300, 300, 200, -200], "size": [300, 300]},
    "object": [BALL | {"center": [0, 0, 0]}],
}
UPRIGHT = {"size": [200, 300], "rotation": [0, 90, 0]}
SIDEWAYS = {
    "detector": {"plane": [UPRIGHT | {"center": [x, 0, -x / 2]} for x in (300, -300, -200, 200)]},
    "volume": {"center": [0, 0, 0], "size": [100, 100, 100], "voxel": 10},
}
HITS = {f"{axis}{plane}": [10.0 * plane, 5.0, 7.0] for plane in range(4) for axis in "xy"}
PATHS = pl.DataFrame({"muon": [0, 1, 2] * 2, "z": [0.0] * 3 + [50.0] * 3, "x": 1.0, "y": 2.0})


def drawn(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.html)[1])


def enclosed_volume(mesh):
    """By the divergence theorem; it is negative if the faces are wound the wrong way."""
    a, b, c, d = mesh.points[mesh.faces.T]
    return (np.vdot(a, np.cross(b, c)) + np.vdot(a, np.cross(c, d))) / 6


@pytest.mark.parametrize(
    ("form", "volume"),
    [
        ({"shape": "box", "size": (10, 20, 30)}, 6000),
        ({"shape": "cylinder", "radius": 10, "height": 30}, 3000 * np.pi),
        ({"shape": "sphere", "radius": 10}, 4000 * np.pi / 3),
    ],
)
def test_a_solid_is_drawn_with_its_volume_and_bounds(form, volume):
    solid = Solid(material="Fe", center=(5, -7, 9), rotation=(20, 30, 40), **form)
    mesh = solid_mesh(solid)
    assert enclosed_volume(mesh) == pytest.approx(volume, rel=0.02)
    np.testing.assert_allclose([mesh.points.min(0), mesh.points.max(0)], solid.bounds, atol=0.1)


@pytest.mark.parametrize("name", ["tube", "voxels", "pipes", "balls", "mesh"])
def test_an_intricate_shape_is_drawn_around_its_own_matter(name, tmp_path):
    solid = outlines(tmp_path)[name] | {"material": "Fe", "center": [0, 0, 0]}
    if name == "mesh":
        del solid["center"]  # it stays where its file has it
    surface = drawn(muonsight.show(SCENE | {"object": [solid]}))["surfaces"][-1]
    a, b, c, _ = np.array(surface["points"])[np.transpose(surface["faces"])]
    normals = np.cross(b - a, c - a)
    middles, outward = (a + b + c) / 3, 0.5 * normals / np.linalg.norm(normals, axis=1)[:, None]
    assert INSIDE[name](middles - outward).all()
    assert INSIDE[name](middles + outward).mean() < 0.3  # only where bodies meet


def test_a_report_opens_though_a_fixtures_file_is_gone(image, results, tmp_path):
    mesh = outlines(tmp_path)["mesh"] | {"material": "Fe", "known": True}
    scene = muonsight.load_scene(SCENE | {"object": [mesh]})
    image.attrs["scene"] = scene.model_dump_json(by_alias=True, exclude_unset=True)
    mesh["file"].unlink()
    assert "files are gone" in muonsight.show(SimpleNamespace(image=image, results=results)).html


@pytest.mark.parametrize("most_faces", [10**5, 1000])
def test_the_level_surface_of_a_ball_is_that_ball(most_faces):
    axis = np.arange(-60.0, 61, 2)
    radius = np.sqrt((axis[:, None, None] - 5) ** 2 + axis[:, None] ** 2 + axis**2)
    field = xr.DataArray((0.5 + (40 - radius) / 30).clip(0, 1), dict.fromkeys("xyz", axis))
    mesh = level_surface(field, 2.0, most_faces)
    assert len(mesh.faces) <= most_faces
    np.testing.assert_allclose(np.linalg.norm(mesh.points - [5, 0, 0], axis=1), 40, atol=1)
    assert enclosed_volume(mesh) == pytest.approx(4 / 3 * np.pi * 40**3, rel=0.06)


def test_hits_are_joined_from_the_top_down_whatever_the_order_of_the_planes():
    lines = drawn(muonsight.show(HITS, SCENE, muons=2))["lines"][-1]["paths"]
    assert len(lines) == 2
    assert lines[0] == [[10, 10, 300], [20, 20, 200], [30, 30, -200], [0, 0, -300]]


def test_hits_on_upright_planes_are_joined_in_the_order_of_flight():
    points = [[x, 5.0, -x / 2] for x in (300, -300, -200, 200)]
    hits = {
        f"{a}{k}": [value]
        for k, at in enumerate(points)
        for a, value in zip("xyz", at, strict=True)
    }
    assert drawn(muonsight.show(hits, SIDEWAYS))["lines"][-1]["paths"] == [sorted(points)]


def test_a_muon_with_one_hit_or_none_is_no_trouble():
    hits = {
        name: [values[0], np.nan, 7.0 if name[1] == "0" else np.nan]
        for name, values in HITS.items()
    }
    assert list(map(len, drawn(muonsight.show(hits, SCENE))["lines"][-1]["paths"])) == [4, 1]


def test_planes_are_drawn_at_their_own_places_and_angles():
    surfaces = drawn(muonsight.show(SIDEWAYS))["surfaces"]
    for surface, plane in zip(surfaces, SIDEWAYS["detector"]["plane"], strict=True):
        points = np.array(surface["points"]) - plane["center"]
        np.testing.assert_allclose([-points.min(axis=0), points.max(axis=0)], [[0, 150, 100]] * 2)


def test_tracks_show_where_their_muons_turned(tmp_path):
    heights = np.array(SCENE["detector"]["planes"], float)
    bent = np.where(heights > 20, 5 + 0.1 * (heights - 20), 5.0)
    hits = {f"x{k}": [x] for k, x in enumerate(bent)} | {f"y{k}": [9.0] for k in range(4)}
    scene = SCENE | {"detector": SCENE["detector"] | {"resolution": 0.1}, "hits": {"unit": "mm"}}
    muonsight.tracks(hits, scene, output=tmp_path / "tracks.parquet")
    dots = drawn(muonsight.show(tmp_path / "tracks.parquet", scene))["lines"][-1]["paths"]
    np.testing.assert_allclose(dots, [[[5, 9, 20]]], atol=0.1)


def test_paths_are_drawn_muon_by_muon():
    assert (
        drawn(muonsight.show(PATHS, muons=2))["lines"][-1]["paths"] == [[[1, 2, 50], [1, 2, 0]]] * 2
    )


def test_everything_draws_in_a_notebooks_frame(visit, image, results, tmp_path):
    things = [SCENE, HITS, PATHS, image, SimpleNamespace(image=image, results=results)]
    cells = [muonsight.show(thing, SCENE)._repr_html_() for thing in things]
    (tmp_path / "notebook.html").write_text("<meta charset=utf-8>" + "".join(cells), "utf-8")
    page = visit(tmp_path / "notebook.html")
    for frame, figures in zip(page.frames[1:], [1, 1, 1, 2, 2], strict=True):
        frame.locator("figure.ready").nth(figures - 1).wait_for()
        assert frame.locator("i").count() == 0
    label = page.frames[1].locator("canvas").get_attribute("aria-label")
    assert label == "A 3D view, <i>ball</i>: unknown"


def test_the_command_draws_files_and_an_analysis_folder(image, results, tmp_path):
    image.to_netcdf(tmp_path / "image.nc", engine="h5netcdf")
    (tmp_path / "results.json").write_text(json.dumps(results))
    PATHS.write_parquet(tmp_path / "paths.parquet")
    for name, title in [
        ("", "2 objects found"),
        ("results.json", "2 objects found"),
        ("image.nc", "image"),
        ("paths.parquet", "paths"),
    ]:
        assert main(["show", str(tmp_path / name), "-o", str(tmp_path / "page.html")]) == 0
        assert f"<title>muonsight: {title}<" in (tmp_path / "page.html").read_text("utf-8")


@settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 2**32), st.sampled_from(["box", "cylinder", "sphere"]))
def test_a_shells_own_point_is_in_its_wall(image, seed, shape):
    random = np.random.default_rng(seed)
    half, wall = random.uniform(45, 110), random.uniform(1, 40)
    place = {"center": random.uniform(-30, 30, 3), "rotation": random.uniform(0, 90, 3)}

    def table(half):
        sizes = {"box": {"size": [2 * half] * 3}, "cylinder": {"radius": half, "height": 2 * half}}
        form = sizes.get(shape, {"radius": half}) | {k: v.tolist() for k, v in place.items()}
        return {"shape": shape, "material": "Fe"} | form

    shell = {"number": 0, "wall": wall, "solids": [table(half)]}
    everything = [shell, {"number": 1, "solids": [table(half - wall)]}]
    point = own_point(shell, image, owners(image, everything))
    turn = Rotation.from_euler("xyz", place["rotation"], degrees=True)
    x, y, z = abs(turn.inv().apply(point - place["center"]))
    reach = {"box": max(x, y, z), "cylinder": max(np.hypot(x, y), z)}
    assert half - wall <= reach.get(shape, np.linalg.norm([x, y, z])) <= half


def test_an_analysis_in_format_1_opens():
    assert "Most likely Pb, 80 × 80 × 79 mm" in muonsight.show(DATA / "analysis_v1").html


def test_mistakes_are_explained(tmp_path):
    (tmp_path / "image.nc").write_text("not an image")
    (tmp_path / "run").mkdir()
    (tmp_path / "run/verdicts.json").write_text("{}")
    for thing, cure in [
        (HITS, "only with their scene"),
        (xr.Dataset(), "not one of muonsight's images"),
        (tmp_path / "image.nc", "not a NetCDF image"),
        (tmp_path / "absent.toml", "does not exist"),
        (tmp_path, "has no results.json"),
        (tmp_path / "run", "Open .*report.html"),
        (PATHS.clear(), "no path"),
    ]:
        with pytest.raises(muonsight.InputError, match=cure):
            muonsight.show(thing)
