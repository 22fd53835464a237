"""Planes at any place, the trigger on the upper planes, and poses."""

import numpy as np
import pytest
from scenes import box, rig
from scipy.spatial.transform import Rotation

from muonsight import InputError, simulate
from muonsight.simulation.run import recorded_rate

VOLUME = {"center": [0, 0, 0], "size": [200, 200, 200], "voxel": 20}
VACUUM = box("vacuum", [9000] * 3, fixed=True)
STIFF = {"kind": "beam", "momentum": 1e6}


def turn(degrees):
    return Rotation.from_euler("xyz", degrees, degrees=True)


def telescope(degrees, *objects, size=(600, 600), source=None, **detector):
    planes = [
        {"center": turn(degrees).apply([0, 0, z]).tolist(), "size": size, "rotation": degrees}
        for z in (450, 250, -250, -450)
    ]
    tables = {"detector": {"plane": planes, **detector}, "volume": VOLUME}
    return tables | {"source": source or {}, "object": list(objects)}


def points(hits, planes=4):
    """As (plane, muon, 3)."""
    return np.array(
        [hits[[f"{axis}{n}" for axis in "xyz"]].to_numpy() for n in range(planes)], float
    )


def own(hits, degrees):
    return points(hits) @ turn(degrees).as_matrix()


def cos_squared_sky(tmp_path):
    """10 muons/m²/s/sr from the zenith, all too stiff to scatter."""
    (tmp_path / "flux.csv").write_text("momentum,flux\n100000,1\n110000,1\n")
    return {"kind": "table", "file": tmp_path / "flux.csv"}


@pytest.mark.parametrize("degrees", [[0, 0, 0], [50, 0, 30], [0, 90, 0]])
def test_a_telescope_records_what_its_acceptance_says(degrees, tmp_path):
    scene = telescope(degrees, size=(600, 400), source=cos_squared_sky(tmp_path))
    ends = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 10**6, 2)) * (0.6, 0.4)
    ways = np.c_[ends[0] - ends[1], np.full(10**6, 0.9)]
    length = np.linalg.norm(ways, axis=1)
    cos_zenith = turn(degrees).apply(ways)[:, 2] / length
    per_second = np.mean(10 * cos_zenith**2 * (0.9 / length**2) ** 2) * 0.24**2
    assert recorded_rate(scene, 60_000) == pytest.approx(3600 * per_second, rel=0.015)


def test_a_closed_box_records_every_muon_that_crosses_its_middle(tmp_path):
    planes = [
        {
            "center": (np.eye(3)[axis] * way).tolist(),
            "size": [2 * abs(way)] * 2,
            "rotation": degrees,
        }
        for axis, degrees in enumerate([[0, 90, 0], [90, 0, 0], 0])
        for way in (-350, -300, 300, 350)
    ]
    ball = {"shape": "sphere", "material": "air", "center": [0, 0, 0], "radius": 50, "name": "ball"}
    scene = {"detector": {"plane": planes}, "volume": VOLUME, "object": [ball]}
    hits = simulate(scene | {"source": cos_squared_sky(tmp_path)}, hours=60, through="ball")
    per_second = 10 * 2 * np.pi / 3 * np.pi * 0.05**2
    assert len(hits) == pytest.approx(per_second * 3600 * 60, rel=0.02)
    missed = np.isnan(points(hits, 12))
    assert (missed.all(axis=2).sum(axis=0) == 8).all()
    assert (missed.all(axis=2) == missed.any(axis=2)).all()


def test_a_turned_rig_in_a_turned_beam_sees_what_a_level_one_does():
    degrees, beam = [0, -60, 0], {"kind": "beam", "momentum": 600}
    level = {"planes": [450, 250, -250, -450], "size": [600, 600]}
    level = {"detector": level, "source": beam, "object": [box("Pb", [900, 900, 60])]}
    slab = box("Pb", [900, 900, 60], rotation=degrees)
    turned = telescope(degrees, slab, source=beam | {"zenith": 60})

    def widths(at):
        slopes = (at[[1, 3]] - at[[0, 2]])[..., :2] / 200
        offsets = (at[2] - at[1])[:, :2] - 250 * slopes.sum(axis=0)
        return np.percentile(abs(np.r_[[slopes[1] - slopes[0], offsets]]), [68, 95], axis=1)

    expected, found = simulate(level, hours=0.4), simulate(turned, hours=0.2)
    assert len(found) == pytest.approx(len(expected), rel=0.015)
    assert widths(own(found, degrees)) == pytest.approx(widths(points(expected)), rel=0.025)


def test_strips_and_misalignment_act_in_a_planes_own_axes():
    degrees, source = [20, -40, 70], STIFF | {"zenith": 54}
    source["azimuth"] = float(np.degrees(np.arctan2(*-turn(degrees).apply([0, 0, 1])[1::-1])))

    def hits(**detector):
        scene = telescope(degrees, VACUUM, size=(610, 500), source=source, thickness=0, **detector)
        return own(simulate(scene, muons=300), degrees)

    strips = hits(pitch=[16, 5])
    np.testing.assert_allclose((strips[..., :2] + (305, 250)) % (16, 5) - (8, 2.5), 0, atol=1e-3)
    np.testing.assert_allclose(strips[..., 2].T - [450, 250, -250, -450], 0, atol=1e-3)

    moves = {"shifts": [1, -2, 3], "rotations": 20, "tilts": [10, -5]}
    read = hits(
        **{
            key: [np.multiply(move, n == 1).tolist() for n in range(4)]
            for key, move in moves.items()
        }
    )
    true = Rotation.from_rotvec([0, 0, 0.02]).apply(read[1]) + moves["shifts"]
    true[:, 2] += true[:, :2] @ [0.01, -0.005]
    on_track = read[0] + (read[3] - read[0]) * (450 - true[:, 2:]) / 900
    np.testing.assert_allclose(true, on_track, atol=1e-3)


def test_matter_before_the_first_plane_slows_muons_and_loses_none():
    source = {"kind": "beam", "momentum": 2000, "zenith": 70}
    wall = box("water", [1000, 9000, 9000], (-2000, 0, 0))
    bare, shaded = (
        simulate(telescope([0, -70, 0], *objects, source=source), hours=0.02)
        for objects in ([], [wall])
    )
    assert len(shaded) == pytest.approx(len(bare), rel=0.05)
    # Water takes 2.2 MeV/cm from such a muon.
    assert 2000 - shaded["p"].mean() == pytest.approx(220 / np.sin(np.radians(70)), rel=0.05)


def test_planes_that_no_muon_can_cross_are_named():
    with pytest.raises(InputError, match="two planes on each side"):
        simulate(telescope([0, 90, 0], source=STIFF), muons=1)


@pytest.mark.parametrize("placed", [False, True])
def test_the_upper_trigger_keeps_muons_that_stop(placed):
    beam, block = {"kind": "beam", "momentum": 200}, box("Fe", [4000, 300, 190], (0, 150, 0))
    scene = telescope([0, 0, 0], VACUUM, block, source=beam, thickness=0, trigger="top")
    if not placed:
        scene["detector"] |= {"planes": [450, 250, -250, -450], "size": [600, 600]}
        del scene["detector"]["plane"]
    scene["detector"] |= {"momentum_measured": "below", "momentum_edges": [100]}
    hits = simulate(scene, hours=0.1)
    assert len(hits) == pytest.approx(115.3 * 0.36 * 360, rel=0.025)
    at, stopped = points(hits), hits["y0"].to_numpy() > 0
    assert np.isfinite(at[:2]).all()
    assert np.isnan(at[2:, at[0, :, 1] > 40]).all()
    assert np.isfinite(at[2:, ~stopped]).all()
    np.testing.assert_array_equal(hits["momentum_bin"].is_nan(), np.isnan(at[2:]).any(axis=(0, 2)))


def test_the_upper_trigger_holds_the_full_triggers_muons_and_those_that_miss():
    every, whole = (simulate(rig(detector={"trigger": t}), hours=1) for t in ("top", "all"))
    assert len(every) > 2 * len(whole)
    assert len(every.drop_nans()) == pytest.approx(len(whole), rel=0.025)


def test_a_pose_turns_and_moves_all_but_fixed_objects():
    table = box("Fe", [200, 200, 10], (0, 0, -90), fixed=True)
    posed = simulate(
        rig(table, box("Pb", [80, 20, 40], (50, 0, 0))), muons=500, pose="0,0,90,0,0,5"
    )
    by_hand = simulate(rig(table, box("Pb", [20, 80, 40], (0, 50, 5))), muons=500)
    np.testing.assert_allclose(posed.to_numpy(), by_hand.to_numpy(), atol=1e-3)
