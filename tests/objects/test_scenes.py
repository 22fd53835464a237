"""Scenes of every sort that `analyze` must get right, with no momentum."""

import numpy as np
import pytest
from scenes import box, rig

from muonsight import analyze, load_scene, simulate
from muonsight.objects.from_image import image_parts


def cylinder(material, radius, height, center=(0, 0, 0), **more):
    return {
        "shape": "cylinder",
        "material": material,
        "radius": radius,
        "height": height,
        "center": center,
        **more,
    }


def scan(scene, seed=0, **exposure):
    return analyze(simulate(scene, seed=seed, **exposure).drop("p"), scene)


def assert_is(found, table, within=2.0):
    """Its radiation length and mass are within three errors, and its bounds within so many mm."""
    (solid,) = load_scene(rig(table)).objects
    assert found["center"] == pytest.approx(solid.center, abs=within)
    assert found["size"] == pytest.approx(np.ptp(solid.bounds, axis=0), abs=2 * within)
    assert (
        abs(found["radiation_length"] - solid.matter.radiation_length)
        < 3 * found["radiation_length_error"]
    )
    assert (
        abs(found["mass"] - found["volume"] * solid.matter.density / 1e6) < 3 * found["mass_error"]
    )


def test_each_shape_at_any_angle():
    truths = [
        {"shape": "sphere", "material": "W", "radius": 32, "center": (-70, 65, 10)},
        box("Pb", [70, 50, 60], (60, 55, 0), rotation=(25, 40, 10)),
        cylinder("Fe", 25, 130, (0, -60, -10), rotation=(0, 65, 20)),
    ]
    found = scan(rig(*truths, voxel=10), hours=8).objects
    assert [each["shape"] for each in found] == ["sphere", "box", "cylinder"]
    for each, truth in zip(found, truths, strict=True):
        assert_is(each, truth)
    assert [each["mass"] for each in found] == pytest.approx([2.65, 2.38, 2.01], rel=0.1)


def test_lead_on_a_coarse_rig_is_not_taken_for_uranium():
    brick = box("Pb", [100, 100, 100])
    scene = rig(
        brick, resolution=1.7, detector={"planes": [676, 356, -356, -676], "size": [480, 480]}
    )
    pulls = []
    for seed in range(4):
        (found,) = scan(scene, seed, muons=10_000).objects
        assert "Pb" in (found["material"], *found["alike"])
        assert abs(found["mass"] - 11.35) < 2.5 * found["mass_error"] < 4
        pulls.append((found["radiation_length"] - 5.613) / found["radiation_length_error"])
    assert np.sqrt(np.mean(np.square(pulls))) < 1.8


@pytest.mark.parametrize("seed", range(3))
def test_a_uranium_cube_shows_in_two_thousand_muons(seed):
    cube = box("U", [80] * 3, (30, 0, 0))
    (found,) = scan(rig(cube, voxel=10), seed, muons=2000).objects
    assert_is(found, cube, within=10)


def test_a_box_with_walls_thinner_than_a_voxel_is_one_object_with_its_contents():
    cube = box("U", [40] * 3, (10, 0, 0))
    analysis = scan(
        rig(box("Fe", [180, 180, 150]), box("air", [170, 170, 140]), cube, voxel=10), hours=8
    )
    (inner, case), (cavity,) = analysis.objects, analysis.cavities
    assert_is(inner, cube)
    assert inner["inside"] == cavity["inside"] == case["name"]
    assert (case["wall"], case["mass"]) == pytest.approx((5, 6.41), rel=0.15)


def test_a_body_of_no_simple_shape_is_one_object():
    arms = [box("Cu", [140, 40, 60], (10, y, 0)) for y in (-60, 60)]
    (found,) = scan(rig(box("Cu", [40, 160, 60], (-80, 0, 0)), *arms, voxel=10), hours=5).objects
    assert found["shape"] == "compound"
    assert found["size"] == pytest.approx([180, 160, 60], abs=5)
    assert found["mass"] == pytest.approx(9.46, rel=0.08)


def test_two_metals_that_touch_are_two_objects():
    stack = box("Pb", [100, 100, 50], (0, 0, 25)), box("Fe", [100, 100, 50], (0, 0, -25))
    for found, truth in zip(scan(rig(*stack, voxel=10), hours=8).objects, stack, strict=True):
        assert_is(found, truth, within=3)


def test_a_bar_in_a_known_slab():
    bar = cylinder("Fe", 10, 180, (0, 20, 30), rotation=(0, 90, 0))
    (found,) = scan(
        rig(box("concrete", [220, 220, 140], known=True), bar, voxel=10), hours=15
    ).objects
    assert_is(found, bar, within=5)
    assert found["solids"][0]["radius"] == pytest.approx(10, abs=1)


def test_a_right_drawing_shows_nothing_and_a_missing_rod_is_a_cavity():
    rods = [box("UO2", [50, 50, 140], (x, 0, 0), density=3.5, known=True) for x in (-55, 0, 55)]
    drawing = [cylinder("Fe", 115, 190, known=True), cylinder("air", 96, 160, known=True), *rods]
    # The site's spectrum is 10% softer than the scene says, and the scene allows for that.
    hits = simulate(rig(*drawing, source={"momentum_scale": 0.9}), hours=8).drop("p")
    right = analyze(hits, rig(*drawing, source={"momentum_scale_error": 0.1}))
    assert (right.objects, right.cavities) == ([], [])
    robbed = scan(rig(*drawing, box("air", [50, 50, 140], (55, 0, 0))), hours=8)
    (cavity,) = robbed.cavities
    assert not robbed.objects
    assert cavity["center"] == pytest.approx([55, 0, 0], abs=6)
    assert cavity["volume"] == pytest.approx(350_000, rel=0.15)


@pytest.mark.parametrize("empty_run", [False, True])
def test_a_steel_table_below_the_volume_leaves_iron_as_iron(empty_run):
    cube, table = box("Fe", [80] * 3), box("Fe", [600, 600, 20], (0, 0, -180))
    background = simulate(rig(table), hours=3, seed=1).drop("p") if empty_run else None
    analysis = analyze(simulate(rig(cube, table), hours=3).drop("p"), rig(), background=background)
    assert_is(*analysis.objects, cube, within=3)
    assert "below the volume" in str(analysis)


def test_a_parallel_beam_names_nothing():
    scene = rig(box("concrete", [150, 150, 180]), source={"kind": "beam", "momentum": 4000})
    analysis = scan(scene, muons=20_000)
    assert [found["claim"] for found in analysis.objects] == ["undetermined"]
    assert "parallel" in str(analysis)


def test_a_lump_as_heavy_as_the_limit_is_found_in_a_corner():
    limit = scan(rig(), muons=5000).results["limit_kg"]
    side = (limit / 18.95e-6) ** (1 / 3)
    assert 15 < side < 50
    lump = box("U", [side] * 3, (100 - side / 2, 100 - side / 2, 50))
    assert all(len(scan(rig(lump), seed, muons=5000).objects) == 1 for seed in range(5))


def test_a_void_in_a_slab_under_a_beam_that_the_scene_leaves_out():
    """Every muon then scatters alike, which more noise in the tracks would also explain."""
    told = {
        "detector": {"planes": [900, 700, -700, -900], "size": [1000, 1000], "resolution": 0.01},
        "volume": {"center": [0, 0, 0], "size": [1000, 1000, 1200], "voxel": 50},
    }
    solids = [box("concrete", [1000] * 3), box("air", [300, 300, 500], (150, 100, 0))]
    true = told | {"object": solids, "source": {"kind": "beam", "momentum": 3000}}
    analysis = analyze(simulate(true, muons=20_000).drop("p"), told)
    slab, void = analysis.objects + analysis.cavities
    assert void["inside"] == slab["name"]
    # Parallel muons give an upright face no slope, and a fit can stall with one a voxel out.
    assert void["center"][:2] == pytest.approx([150, 100], abs=30)


def test_a_ring_is_cut_into_its_sides():
    density = np.zeros((24, 24, 20))
    density[5:19, 5:19, 8:12] = 280
    density[7:17, 7:17] = 0
    parts = image_parts(density, load_scene(rig(voxel=10)).region, 24)
    assert len(parts) == 4
    assert sum(part.volume for part in parts) == pytest.approx(96 * 4 * 1000, rel=0.1)
