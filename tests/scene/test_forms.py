"""Tubes, meshes, phantoms and repeats: their geometry, their files and their use."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import rig
from scipy.spatial.transform import Rotation
from shapes import INSIDE, LABELS, outlines

from muonsight import InputError, load_scene, simulate
from muonsight.geometry import packed
from muonsight.geometry.forms import probe
from muonsight.scene.files import save_scene
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.scene.volume import Volume

IRON = {"material": "Fe", "center": (3, -4, 5)}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return outlines(tmp_path_factory.mktemp("shapes"))


def mesh_scene(path, mesh=None, **more):
    if mesh is not None:
        mesh.export(path)
    return rig({"shape": "mesh", "file": path} | IRON | more)


@settings(deadline=None, derandomize=True, max_examples=150)
@given(st.sampled_from(list(INSIDE)), st.integers(0, 9999))
def test_a_ray_is_inside_where_its_points_are(shapes, name, seed):
    form, random = Solid(**shapes[name], **IRON).form, np.random.default_rng(seed)
    start = random.uniform(-35, 35, 3)
    rate = random.normal(size=3) if seed % 3 else np.eye(3)[seed % 9 // 3] * (-1) ** seed
    rate, steps = rate / np.linalg.norm(rate), np.arange(0.005, 130, 0.01)
    found, gone = np.zeros(len(steps), bool), 0.0
    while gone < np.inf:
        (inside,), (distance,) = probe.cast(form, (start + gone * rate)[None], rate)
        found[steps > gone], gone = inside, gone + distance
    assert (found != INSIDE[name](start + steps[:, None] * rate)).sum() <= 1


@pytest.mark.parametrize("name", INSIDE)
def test_a_turned_form_has_its_points_bounds_and_triangles(shapes, name):
    solid = Solid(**shapes[name], **IRON, rotation=(20, -50, 110))
    points = np.random.default_rng(0).uniform(-70, 70, (60_000, 3))
    turn = Rotation.from_euler("xyz", solid.rotation, degrees=True)
    inside = INSIDE[name](turn.inv().apply(points - solid.center))
    np.testing.assert_array_equal(packed.owners([solid], points) == 0, inside)
    np.testing.assert_array_equal(solid.contains(points), inside)
    assert (solid.bounds[0] <= points[inside]).all() and (points[inside] <= solid.bounds[1]).all()
    drawn = trimesh.Trimesh(*solid.surface(), process=False)
    assert drawn.volume == pytest.approx(solid.volume, rel=0.015)
    assert (abs(drawn.vertices - solid.center) <= np.ptp(solid.bounds, axis=0) / 2 + 1e-4).all()
    assert 0 < len(solid.surface(150).faces) <= 150


@pytest.mark.parametrize(
    ("name", "volume"), [("mesh", 112_000), ("voxels", (LABELS == 2).sum() * 2100)]
)
def test_columns_that_run_along_edges_lose_nothing(shapes, name, volume):
    solid = Solid(**shapes[name], material="Fe", center=(0, 0, 0))
    region = Volume(center=(0, 0, 0), size=(100, 100, 100), voxel=2)
    assert packed.voxel_means([solid], np.ones(1), region, 2).sum() * 8 == pytest.approx(volume)


def test_a_mesh_of_a_sphere_scatters_as_the_sphere_does(tmp_path):
    meshed = mesh_scene(
        tmp_path / "ball.stl", trimesh.creation.icosphere(4, 0.08), unit="m", name="ball"
    )
    exact = rig({"shape": "sphere", "radius": 80, "name": "ball"} | IRON)
    results = []
    for scene in (meshed, exact):
        hits = simulate(
            scene | {"source": {"kind": "beam", "momentum": 500, "zenith": 15}},
            hours=6,
            through="ball",
        )
        results.append([len(hits), *np.quantile(abs(hits["x5"] - hits["x0"]), [0.2, 0.5, 0.9])])
    assert results[0] == pytest.approx(results[1], rel=0.025)


def test_a_repeat_scatters_as_its_copies_do():
    rod = {
        "shape": "cylinder",
        "material": "Pb",
        "radius": 15,
        "height": 200,
        "rotation": (90, 0, 0),
    }
    grid = rig(rod | {"center": (0, 0, 0), "repeat": (4, 2, 1), "pitch": (50, 40, 0)})
    copies = rig(*(rod | {"center": (x, 0, z)} for x in (-75, -25, 25, 75) for z in (-20, 20)))
    np.testing.assert_allclose(*(simulate(each, muons=500) for each in (grid, copies)), atol=0.01)


def test_a_repeat_gives_its_copies_by_name(shapes):
    copies = Solid(**shapes["balls"], **IRON, name="ball", rotation=90).copies()
    assert [each.form for each in copies] == [None] * 6
    assert (copies[3].name, copies[3].center) == ("ball[2,1,1]", pytest.approx((3, 16, -25)))


def test_a_phantom_is_one_object_for_each_material(shapes):
    phantom = {key: shapes["voxels"][key] for key in ("shape", "file", "size")}
    phantom |= {"center": (0, 0, 0), "name": "head"}
    soft, hard = load_scene(rig(phantom | {"materials": ["water", "bone"]})).objects
    assert (soft.name, soft.material, hard.name, hard.material) == (
        "head.1",
        "water",
        "head.2",
        "bone",
    )
    assert soft.volume == pytest.approx((LABELS == 1).sum() * 2100)
    with pytest.raises(InputError, match="labels up to 2"):
        load_scene(rig(phantom | {"materials": ["water"]}))


def test_a_scene_finds_its_mesh_beside_it_and_opens_when_that_is_gone(tmp_path):
    brick = trimesh.creation.box(bounds=[(1, 2, 3), (9, 6, 5)])
    brick.invert()
    brick.export(tmp_path / "brick.stl")
    (tmp_path / "scene.toml").write_text(
        "[detector]\nplanes = [400, 200, -200, -400]\nsize = [600, 600]\n"
        '[[object]]\nshape = "mesh"\nfile = "brick.stl"\nunit = "cm"\nmaterial = "Pb"\n'
    )
    (tmp_path / "elsewhere").mkdir()
    save_scene(load_scene(tmp_path / "scene.toml"), tmp_path / "elsewhere/saved.toml")
    scene = load_scene(tmp_path / "elsewhere/saved.toml")
    np.testing.assert_allclose(scene.objects[0].bounds, [(10, 20, 30), (90, 60, 50)])
    assert scene.objects[0].volume == pytest.approx(64_000)

    (tmp_path / "brick.stl").unlink()
    stored = Scene.model_validate_json(scene.model_dump_json(by_alias=True, exclude_unset=True))
    assert not stored.objects[0].is_at_hand
    with pytest.raises(InputError, match="no such file"):
        load_scene(tmp_path / "scene.toml")


@pytest.mark.parametrize(
    ("scale", "spoil", "message"),
    [
        (1, lambda faces: faces[1:], "holes.* 3 edges"),
        (1, lambda faces: np.r_[faces[:1, ::-1], faces[1:]], "inside out"),
        (1, lambda faces: np.r_[faces[:1, ::-1], faces[:1]], "no volume"),
        (1e-3, np.copy, "0.1 mm across.*`unit`"),
        (1 / 25.4, np.copy, "unit is probably not mm"),
        (1e3, np.copy, "unit is probably not mm"),
    ],
)
def test_a_bad_mesh_is_refused_with_its_cause(tmp_path, scale, spoil, message):
    ball = trimesh.creation.icosphere(1, 50 * scale)
    with pytest.raises(InputError, match=message):
        load_scene(
            mesh_scene(tmp_path / "bad.stl", trimesh.Trimesh(ball.vertices, spoil(ball.faces)))
        )


@pytest.mark.parametrize("name", ["a.stl", "a.obj", "a.step"])
@pytest.mark.parametrize(
    "content", [b"", b"solid x\nfacet normal a\n", bytes(range(256)), b"v 0 0\nf 1 2 9"]
)
def test_a_file_that_is_no_mesh_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        load_scene(mesh_scene(tmp_path / name))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((3, 3)), "three dimensions"),
        (np.full((2, 2, 2), 0.5), "whole numbers"),
        (np.zeros((2, 2, 2)), "no voxel"),
        (np.full((2, 2, 2), None), "not an array of numbers"),
    ],
)
def test_a_bad_phantom_is_refused(tmp_path, array, message):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(InputError, match=message):
        load_scene(rig({"shape": "voxels", "file": tmp_path / "bad.npy", "size": [50] * 3} | IRON))


@pytest.mark.parametrize(
    ("outline", "message"),
    [
        ({"shape": "tube", "height": 5}, "`wall`"),
        ({"shape": "tube", "height": 5, "wall": 10}, "less than `radius`"),
        ({"shape": "sphere", "unit": "m"}, "only for"),
        ({"shape": "sphere", "repeat": [2, 2, 1]}, "go together"),
        ({"shape": "sphere", "repeat": [2, 2, 1], "pitch": [20, 19, 0]}, "own y would overlap"),
        ({"shape": "sphere", "repeat": [1000] * 3, "pitch": [20] * 3}, "limit"),
    ],
)
def test_a_bad_outline_is_refused(outline, message):
    with pytest.raises(InputError, match=message):
        load_scene(rig({"radius": 10} | outline | IRON))
