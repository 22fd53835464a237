"""Planes at any place and angle, and contents in several poses."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import muonsight
from muonsight.rig.views import Views
from muonsight.tracking.deflection import deflections
from muonsight.tracking.tracks import IN, OUT, SLOPE

VOLUME = {"center": [10, -20, 30], "size": [240, 200, 160], "voxel": 20}
LEAD = {"shape": "box", "material": "Pb", "center": [50, -40, 45], "size": [90, 60, 70]}
TURNS = {"top": [0, 0, 0], "east": [0, 90, 0], "north": [-90, 0, 0]}
OUTWARDS = {"top": [0, 0, 1], "east": [1, 0, 0], "north": [0, 1, 0]}


def rig(planes, objects=(), **more):
    detector = {"plane": planes, "resolution": 0.1, **more}
    return {"detector": detector, "volume": VOLUME, "object": [*objects]}


def all_round(objects=(), **more):
    planes = [
        {
            "center": (side * away * np.array(OUTWARDS[name])).tolist(),
            "size": [480, 480],
            "rotation": turn,
        }
        for name, turn in TURNS.items()
        for side in (1, -1)
        for away in (250, 330)
    ]
    for plane in planes[:2]:  # a wide roof, from which muons also reach the sides
        plane["size"] = [900, 900]
    for plane in planes[2:4]:
        plane["size"] = [400, 400]
    return rig(planes, objects, **more)


def tilted(turn, objects=(), **more):
    normal = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()[:, 2]
    planes = [
        {"center": (away * normal).tolist(), "size": [size, 500], "rotation": list(turn)}
        for away, size in ((400, 600), (260, 500), (-260, 550), (-400, 600))
    ]
    return rig(planes, objects, **more)


def lines_through(scene, count, noise=0.0, seed=0):
    """Hits of straight lines that pass the volume, worked out with SciPy; and the lines."""
    random = np.random.default_rng(seed)
    starts = VOLUME["center"] + random.uniform(-60, 60, (count, 3))
    ways = random.normal(size=(count, 3))
    ways[:, 2] = -abs(ways[:, 2]) - 0.3
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    columns = {}
    for number, plane in enumerate(scene["detector"]["plane"]):
        axes = Rotation.from_euler("xyz", plane["rotation"], degrees=True).as_matrix()
        along = (plane["center"] - starts) @ axes[:, 2] / (ways @ axes[:, 2])
        points = starts + along[:, None] * ways
        points[
            (abs((points - plane["center"]) @ axes[:, :2]) > np.divide(plane["size"], 2)).any(1)
        ] = np.nan
        points += random.normal(0, noise, (count, 2)) @ axes[:, :2].T
        columns |= {f"{axis}{number}": points[:, k] for k, axis in enumerate("xyz")}
    return pl.DataFrame(columns), starts, ways


def assert_tracks_are(views, starts, ways, least):
    for run in views.runs:
        tracks, center = run.tracks(), run.scene.region.center
        for side in (IN, OUT):
            points = np.c_[tracks.at(side, center[2]).T - center[:2], np.zeros(len(tracks))]
            apart = run.motion(points) + VOLUME["center"] - starts[tracks.rows]
            assert abs(np.cross(apart, ways[tracks.rows])).max() < 0.05
            own = np.c_[tracks.lines[side, :, SLOPE].T, -np.ones(len(tracks))] @ run.motion.turn
            own /= np.linalg.norm(own, axis=1, keepdims=True)
            assert abs(own - ways[tracks.rows]).max() < 1e-4
    assert views.tally.rows == len(starts)
    assert views.tally.used > least * len(starts)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.tuples(st.floats(-110, 110), st.floats(-70, 70), st.floats(-180, 180)))
def test_a_turned_telescope_gives_the_true_lines(turn):
    hits, *lines = lines_through(scene := tilted(turn), 4000)
    assert_tracks_are(Views(hits, scene), *lines, least=0.03)


def test_planes_all_round_give_the_true_lines_with_true_errors():
    hits, *lines = lines_through(scene := all_round(), 6000)
    assert_tracks_are(Views(hits, scene), *lines, least=0.4)
    views = Views(lines_through(scene, 30_000, noise=0.1)[0], scene)
    assert {run.scene.detector.gives_directions for run in views.runs} == {True, False}
    for run in views.runs:
        seen = deflections(run.tracks(), run.scene.region.center[2])
        assert np.mean(seen.squares[0] / seen.noise[0]) == pytest.approx(2, rel=0.2)


def test_rows_of_single_hits_in_centimetres_give_the_same_lines():
    hits, *lines = lines_through(scene := all_round(), 3000)
    rows = [
        hits.select(event=pl.int_range(len(hits)), **{a: pl.col(f"{a}{k}") / 10 for a in "xyz"})
        for k in range(12)
    ]
    long = pl.concat(rows).drop_nans().sort("event")
    kept = long["event"].unique().to_numpy()
    assert_tracks_are(Views(long, scene), *(each[kept] for each in lines), least=0.4)


def test_a_misplaced_plane_is_named():
    hits = lines_through(scene := all_round(), 2000)[0]
    scene["detector"]["plane"][5]["center"][0] += 150
    with pytest.raises(muonsight.InputError, match="plane 5"):
        Views(hits, scene)


def test_planes_all_round_are_aligned():
    scene, random = all_round(), np.random.default_rng(1)
    errors = {
        "shifts": random.normal(0, 1, (12, 3)).tolist(),
        "rotations": random.normal(0, 3, 12).tolist(),
    }
    hits = muonsight.simulate(all_round(**errors), muons=20_000).drop("p")
    true, found = (Views(hits, each) for each in (all_round(**errors), scene))
    assert "misaligned" in " ".join(found.notes) and "misaligned" not in " ".join(true.notes)
    for views in (found, Views(hits, muonsight.align(hits, scene).scene)):
        for run, ideal in zip(views.runs, true.runs, strict=True):
            kinks = [np.median(deflections(each.tracks(), 30).squares[0]) for each in (run, ideal)]
            assert kinks[0] < 1.15 * kinks[1]


def test_inspect_finds_planes_in_space():
    scene = tilted((20, 60, 0))
    found = muonsight.inspect(muonsight.simulate(scene, muons=6000)).scene
    for plane, true in zip(
        found.detector.layout, muonsight.load_scene(scene).detector.layout, strict=True
    ):
        assert abs(plane.axes[2] @ true.axes[2]) > 1 - 1e-6
        assert abs(true.own(plane.corners.T)).max(axis=1) == pytest.approx(
            [*np.divide(true.size, 2), 0], abs=30
        )


def test_a_turned_rig_plans_like_the_same_rig_given_as_level():
    block = LEAD | {"name": "block"}
    plans = [
        muonsight.plan(tilted(turn, [block]), "block", candidates="Fe", muons=20_000).times
        for turn in ((0, 0, 0), (0, 0, 180))
    ]
    level, turned = (each.filter(question="told from Fe")["hours"].item() for each in plans)
    assert turned == pytest.approx(level, rel=0.4)


@pytest.fixture(scope="module")
def all_round_hits():
    return muonsight.simulate(all_round([LEAD]), hours=1).drop("p")


@pytest.mark.parametrize("method", ["poca", "mutea", "asr", "bca", "mlsd"])
def test_every_method_puts_the_block_in_its_place(all_round_hits, method):
    density = muonsight.image(all_round_hits, all_round(), method=method)["density"]
    bright = density.where(density > density.quantile(0.985))
    center = [float((bright * bright[axis]).sum() / bright.sum()) for axis in "xyz"]
    assert center == pytest.approx(LEAD["center"], abs=20)


def assert_is_the_lead(analysis):
    (found,) = analysis.objects
    assert found["center"] == pytest.approx(LEAD["center"], abs=4)
    assert found["size"] == pytest.approx(LEAD["size"], abs=8)
    assert found["radiation_length"] == pytest.approx(5.61, rel=0.15)
    assert analysis.image["density"].sel(x=60, y=-30, z=40) == pytest.approx(178, rel=0.4)


def test_planes_all_round_find_the_block(all_round_hits):
    assert_is_the_lead(muonsight.analyze(all_round_hits, all_round()))
    (decision,) = muonsight.screen(all_round_hits, all_round())
    assert decision.verdict == "alarm"
    assert decision.findings[0].center == pytest.approx(LEAD["center"], abs=25)


LEVEL = {
    "detector": {"planes": [350, 250, -250, -350], "size": [450, 450], "resolution": 0.3},
    "volume": VOLUME,
}
POSES = ["0,0,0", "90,0,0", "0,60,0,10,0,-5"]


@pytest.fixture(scope="module")
def posed_hits():
    scene = LEVEL | {"object": [LEAD]}
    return [
        muonsight.simulate(scene, hours=1, pose=p, seed=k).drop("p") for k, p in enumerate(POSES)
    ]


def test_poses_share_one_fit_and_a_wrong_one_is_refined(posed_hits):
    analysis = muonsight.analyze(posed_hits, LEVEL, poses=["0,0,0", "86,0,0,12,0,0", POSES[2]])
    assert_is_the_lead(analysis)
    note = next(note for note in analysis.results["data"]["notes"] if "ask for the pose" in note)
    pose = np.array(note.split("pose ")[1].split(", and that")[0].split(","), float)
    assert pose[:4] == pytest.approx([90, 0, 0, 0], abs=4)


def test_a_posed_drawing_passes_and_a_wrong_one_does_not(posed_hits):
    shorter = LEAD | {"size": [20, 60, 70], "center": [85, -40, 45]}
    verdicts = [
        muonsight.verify(posed_hits, LEVEL | {"object": [solid]}, poses=POSES)[0].verdict
        for solid in (LEAD, shorter)
    ]
    assert verdicts == ["clear", "alarm"]


def test_files_of_different_poses_are_not_mixed(posed_hits, tmp_path):
    files = [tmp_path / f"{k}.parquet" for k in range(3)]
    turned = muonsight.simulate(LEVEL | {"object": [LEAD]}, hours=0.5, pose="0,0,180").drop("p")
    half = len(posed_hits[0]) // 2
    for file, hits in zip(files, (posed_hits[0][:half], posed_hits[0][half:], turned), strict=True):
        hits.write_parquet(file)
    assert len(Views(files[:2], LEVEL).runs) == 1
    with pytest.raises(muonsight.InputError, match="different poses"):
        Views(files, LEVEL)
    with pytest.raises(muonsight.InputError, match="one pose for each file"):
        Views(files, LEVEL, POSES[:2])
