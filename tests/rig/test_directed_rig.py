"""A rig of two planes that each give a position and a direction."""

import numpy as np
import pytest
from scenes import box
from straight_tracks import ENDS, as_measured, directed, kinks, scene_of, wide

import muonsight
from muonsight.rig.run import Run


def table_of(points, slopes):
    return wide(points) | wide(slopes, "slope_{axis}{plane}", axes="xy")


def test_tracks_are_the_file_s_own_with_the_scene_s_errors():
    points, slopes = directed(kink=0.02)
    points[0] += 4 * np.r_[slopes[0], -np.ones((1, 300))]  # hits 4 mm below their plane's height
    slopes[1, 0, 7] = np.nan
    run = Run(table_of(points, slopes), scene_of(ENDS, resolution=0.5, angular_resolution=2))
    tracks = run.tracks()
    assert run.tally.dropped == {"with no hit and direction below": 1}
    np.testing.assert_allclose(tracks.lines[:, :, 1], slopes[..., tracks.rows], atol=1e-6)
    np.testing.assert_allclose(tracks.at(0, 296), points[0, :2][:, tracks.rows], atol=1e-3)
    np.testing.assert_allclose(tracks.errors[0, 0, :, 0], [4e-6, -16e-6, 0.25 + 64e-6], rtol=1e-5)


@pytest.fixture(scope="module")
def simulated():
    scene = scene_of(ENDS) | {"object": [box("Fe", [200, 200, 100])]}
    hits = muonsight.simulate(scene, muons=6000)
    points = np.array([[hits[f"{a}{p}"] for a in "xyz"] for p in range(2)], float)
    ways = np.array([[hits[f"dir_{a}{p}"] for a in "xyz"] for p in range(2)], float)
    return points, ways[:, :2] / -ways[:, 2:]


def test_both_resolutions_are_estimated(simulated):
    rng, (points, slopes) = np.random.default_rng(0), simulated
    points = points + np.array([[0.5], [0.5], [0]]) * rng.normal(size=points.shape)
    table = table_of(points, slopes + 3e-3 * rng.normal(size=slopes.shape))
    detector = muonsight.inspect(table).scene.detector
    np.testing.assert_allclose(detector.resolution, 0.5, rtol=0.25)
    np.testing.assert_allclose(detector.angular_resolution, 3, rtol=0.1)
    exact = Run(table_of(*simulated), scene_of(ENDS)).scene.detector
    assert max(exact.resolution) < 0.02
    assert max(exact.angular_resolution) < 0.1


def test_align_finds_how_one_plane_lies_against_the_other(simulated):
    points, slopes = simulated
    shifts, rotations = np.array([[1.0, -0.5], [-1.0, 0.5]]), [2.0, -2.0]
    turned = as_measured(slopes[:, [0, 1, 1]], 0 * shifts, rotations)[:, :2]
    rig = muonsight.align(table_of(as_measured(points, shifts, rotations), turned), scene_of(ENDS))
    np.testing.assert_allclose(rig.motions[:, :2], shifts, atol=0.01)
    np.testing.assert_allclose(rig.motions[:, 3], rotations, atol=0.05)


def test_the_simulator_s_directions_are_those_of_close_planes():
    lead = [box("Pb", [700, 700, 50])]
    beam = {"source": {"kind": "beam", "momentum": 3000, "zenith": 15}, "object": lead}
    widths = []
    for planes, noise in ((ENDS, {"angular_resolution": 0}), ([310, 300, -300, -310], {})):
        scene = scene_of(planes, resolution=0, **noise) | beam
        tracks = Run(muonsight.simulate(scene, muons=8000), scene).tracks()
        assert tracks.lines[0, 0, 1].mean() == pytest.approx(np.tan(np.radians(15)), abs=1e-4)
        widths.append(np.median(abs(kinks(tracks))))
    assert widths[0] == pytest.approx(widths[1], rel=0.04)


def test_the_simulator_blurs_directions_and_turns_them_with_their_planes():
    scene = scene_of(ENDS, angular_resolution=[4, 1], resolution=0, rotations=[30, -30])
    scene["source"] = {"kind": "beam", "momentum": 1e6, "zenith": 15}
    bends = kinks(Run(muonsight.simulate(scene, muons=4000), scene).tracks())
    np.testing.assert_allclose(bends.std(axis=1), np.sqrt(2) * np.array([4e-3, 1e-3]), rtol=0.05)
    np.testing.assert_allclose(bends.mean(axis=1), 0, atol=3e-4)


def test_a_hole_shows_in_an_image_from_inspect_s_scene(tmp_path):
    matter = [box("concrete", [700, 700, 300]), box("air", [160, 160, 280], [100, -50, 0])]
    scene = scene_of(ENDS) | {"source": {"kind": "beam", "momentum": 3000}, "object": matter}
    hits = muonsight.simulate(scene, muons=8000).drop("p")
    assert "as in a beam" in str(muonsight.inspect(hits, output=tmp_path))
    image = muonsight.image(hits, tmp_path / "scene.toml")
    plan = image["density"].sum("z").sel(x=slice(-240, 240), y=slice(-240, 240))
    thin = plan < (plan.median() + plan.min()) / 2
    middle = [float((thin * plan[axis]).sum() / thin.sum()) for axis in "xy"]
    assert middle == pytest.approx([100, -50], abs=15)


def test_align_s_errors_are_as_wide_as_its_answers_scatter():
    scene = scene_of(ENDS, resolution=0.2, angular_resolution=1)
    hits = muonsight.simulate(scene, muons=40_000)
    rigs = [muonsight.align(part, scene) for part in hits.iter_slices(800)]
    pulls = [rig.motions[0, [0, 1, 3]] / rig.errors[0, [0, 1, 3]] for rig in rigs]
    assert np.std(pulls) == pytest.approx(1, abs=0.17)
