"""The Geant4 engine. The tests that move muons are skipped where Geant4's data sets are absent."""

import subprocess
import sys

import calzone
import numpy as np
import polars as pl
import pytest
import trimesh
from shapes import outlines

import muonsight
from muonsight.geometry.packed import owners
from muonsight.simulation.geant4_volumes import geometry

DETECTOR = {"planes": [375, 175, -175, -375], "size": [300, 300]}


def solid(shape, material, center=(0, 0, 0), **dimensions):
    return {"shape": shape, "material": material, "center": center, **dimensions}


CUBE = {"detector": DETECTOR, "object": [solid("box", "Pb", name="cube", size=[100] * 3)]}


def simulate(scene, **request):
    try:
        return muonsight.simulate(scene, engine="geant4", **request)
    except muonsight.InputError as error:
        if "data sets" not in str(error):
            raise
        pytest.skip("Geant4's data sets are not installed")


def test_geant4_sees_the_same_solids_however_they_are_turned_and_overlap(tmp_path):
    objects = [
        solid("box", "Fe", size=[160, 90, 60], rotation=[20, 35, 50]),
        solid("cylinder", "air", (30, 10, 0), radius=30, height=150, rotation=[70, 0, 15]),
        solid("sphere", "Bi4Ge3O12", (50, 30, 20), radius=35, density=7.13),
    ]
    scene = muonsight.load_scene({"detector": DETECTOR, "object": objects})
    built = calzone.Geometry(geometry(scene, tmp_path))
    points = np.random.default_rng(0).uniform(-100, 100, (5000, 3))
    for index in range(len(objects)):
        inside = built[f"World.Solid{index}"].side({"position": points / 10}) > 0
        assert inside.sum() > 50
        np.testing.assert_array_equal(inside, owners(scene.objects, points) == index)


def test_geant4_sees_the_same_tubes_meshes_phantoms_and_repeats(tmp_path):
    shapes = outlines(tmp_path)
    trimesh.creation.torus(40, 12).export(tmp_path / "ring.stl")
    objects = [
        solid("box", "water", size=[150] * 3),
        solid("mesh", "Fe", (0, 10, 20), file=tmp_path / "ring.stl", rotation=[30, 10, 0]),
        shapes["voxels"] | {"material": "Al", "center": (10, 0, -20), "rotation": [0, 20, 40]},
        shapes["pipes"] | {"material": "Pb", "center": (-10, 20, 0), "rotation": [60, 0, 25]},
    ]
    scene = muonsight.load_scene({"detector": DETECTOR, "object": objects})
    built = calzone.Geometry(geometry(scene, tmp_path))
    points = np.random.default_rng(0).uniform(-80, 80, (3000, 3))
    sides = [built[f"World.Solid{n}"].side({"position": points / 10}) > 0 for n in range(9)]
    found = np.array([*sides[:3], np.any(sides[3:], axis=0)])
    assert found.sum(axis=1).min() > 30
    np.testing.assert_array_equal(found, owners(scene.objects, points) == np.arange(4)[:, None])


def test_what_geant4_cannot_do_is_refused(tmp_path):
    many = solid("sphere", "Fe", radius=1, repeat=[50, 50, 1], pitch=[3, 3, 0])
    bricks = outlines(tmp_path)["mesh"] | {"material": "Fe"}
    for change, message in [
        ({"object": [many]}, "2,500 are past the limit"),
        ({"object": [bricks]}, "touch or overlap"),
        ({"source": {"electrons": 0.3}}, "`electrons`"),
        ({"detector": DETECTOR | {"momentum_measured": "below"}}, "measured below"),
    ]:
        with pytest.raises(muonsight.InputError, match=message):
            muonsight.simulate(CUBE | change, muons=1, engine="geant4")


def test_both_engines_agree_on_upright_planes_and_a_pose():
    planes = [
        {"center": [x, 0, -x / 2], "size": [400, 500], "rotation": [0, 90, 0]}
        for x in (-500, -300, 300, 500)
    ]
    scene = {
        "detector": {"plane": planes, "material": "scintillator", "thickness": 10},
        "volume": {"center": [0, 0, 0], "size": [200] * 3, "voxel": 20},
        "source": {"kind": "beam", "momentum": 400, "zenith": 65},
        "object": [solid("box", "Al", size=[900, 400, 60])],
    }
    results = []
    for run in (muonsight.simulate, simulate):
        hits = run(scene, hours=0.04, pose="0,90,0")
        turns = (hits["y3"] - hits["y2"]) - (hits["y1"] - hits["y0"])
        results.append([len(hits), turns.abs().median(), hits["p"].mean(), hits["x2"].mean()])
    assert results[0] == pytest.approx(results[1], rel=0.06)


def test_the_upper_trigger_keeps_muons_that_stop():
    scene = CUBE | {"detector": DETECTOR | {"trigger": "top"}}
    hits = simulate(scene | {"source": {"kind": "beam", "momentum": 150}}, muons=600)
    aim = np.maximum(abs(hits["x1"].to_numpy()), abs(hits["y1"].to_numpy()))
    lost = hits["z2"].is_nan().to_numpy()
    assert lost[aim < 35].mean() > 0.9 > 0.05 > lost[(aim > 60) & (aim < 140)].mean()


def test_angles_and_offsets_match_a_standalone_geant4_program():
    """The expected values are from 400,000 muons in Geant4 11.4.2, QGSP_BERT, 10 mm steps."""
    hits = simulate(CUBE, muons=12_000, through="cube").filter(pl.col("p").is_between(1e3, 2e4))
    at = np.array([[hits[f"{axis}{plane}"] for axis in "xy"] for plane in range(4)], float)
    slope_in, slope_out = (at[1] - at[0]) / 200, (at[3] - at[2]) / 200
    offset = at[2] - at[1] - 175 * (slope_in + slope_out)
    momentum = hits["p"].to_numpy()
    assert np.quantile(abs(slope_out - slope_in) * momentum, 0.68) == pytest.approx(71.3, rel=0.03)
    assert np.quantile(abs(offset) * momentum, 0.68) == pytest.approx(2079, rel=0.03)


def test_both_engines_send_the_same_muons_and_probes_need_no_face():
    beam = {"kind": "beam", "momentum": 1e6, "zenith": 10}
    scene = {"detector": DETECTOR, "source": beam, "probes": [33.3]}
    ours, geant4 = muonsight.simulate(scene, muons=200), simulate(scene, muons=200)
    assert geant4.schema == ours.schema
    np.testing.assert_allclose(geant4.to_numpy(), ours.to_numpy(), atol=0.05)


def test_planes_blur_and_drop_hits():
    planes = [400, 300, 200, -200, -300, -400]
    detector = {"planes": planes, "size": [300, 300], "resolution": 2, "efficiency": 0.9}
    hits = simulate({"detector": detector, "source": {"kind": "beam", "momentum": 1e5}}, muons=3000)
    assert (hits["x0"] - hits["x5"]).drop_nans().std() == pytest.approx(2 * 2**0.5, rel=0.06)
    # Of the triples with two or three hits, the share that lacks one given hit.
    lacking = hits["x0"].fill_nan(None).null_count() / len(hits)
    assert lacking == pytest.approx(0.1 / (0.9 + 3 * 0.1), abs=0.02)


def test_a_seed_repeats_and_another_does_not():
    first, other, again = (simulate(CUBE, muons=100, seed=seed) for seed in (1, 2, 1))
    assert first.equals(again)
    assert not first.equals(other)


def test_missing_data_sets_name_the_command_that_fetches_them(tmp_path, monkeypatch):
    monkeypatch.setenv("GEANT4_DATA_DIR", str(tmp_path))
    script = f"import muonsight; muonsight.simulate({CUBE}, muons=1, engine='geant4')"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "InputError" in run.stderr
    assert "python -m calzone download" in run.stderr


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "calzone", None)
    with pytest.raises(muonsight.InputError, match=r"muonsight\[geant4\]"):
        muonsight.simulate(CUBE, muons=1, engine="geant4")


def test_an_unknown_engine_is_refused():
    with pytest.raises(muonsight.InputError, match="fast or geant4"):
        muonsight.simulate(CUBE, muons=1, engine="geant3")


def test_two_planes_record_directions_and_strips():
    detector = {"planes": [175, -175], "size": [300, 300], "pitch": 2}
    hits = simulate(
        {"detector": detector, "source": {"kind": "beam", "momentum": 1e5, "zenith": 20}}, muons=100
    )
    for plane in (0, 1):
        np.testing.assert_allclose(hits[f"dir_x{plane}"], np.sin(np.radians(20)), atol=1e-3)
        np.testing.assert_allclose(hits[f"x{plane}"] % 2, 1)
