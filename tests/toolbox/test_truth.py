import itertools

import numpy as np
import polars as pl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scenes import box, rig

import muonsight
from muonsight.geometry.packed import owners
from muonsight.scene.random_scenes import KINDS

BALL = {"name": "ball", "shape": "sphere", "material": "Pb", "center": [30, 0, 7], "radius": 50}
SCENE = rig(box("Al", [200, 200, 10], [0, 0, -80], known=True), BALL, voxel=10)


@pytest.fixture(scope="module")
def truth():
    return muonsight.true_image(SCENE)


def test_the_true_image_holds_the_scenes_matter_where_it_is(truth):
    density = truth["density"]
    ball, plate = density.where(density.z > -60, 0), density.where(density.z < -60, 0)
    assert ball.sum() * 1000 == pytest.approx(4 / 3 * np.pi * 50**3 * 1000 / 5.612, rel=0.003)
    assert plate.sum() * 1000 == pytest.approx(200 * 200 * 10 * 1000 / 88.97, rel=0.003)
    middle = [float((ball * ball[axis]).sum() / ball.sum()) for axis in "xyz"]
    assert middle == pytest.approx(BALL["center"], abs=0.1)


def test_scores_of_images_whose_faults_are_known(truth, tmp_path):
    values = truth["density"].values
    muonsight.export(truth, tmp_path / "truth.nc")
    perfect = muonsight.score(tmp_path / "truth.nc", SCENE)
    assert (perfect.error, perfect.rms, perfect.ratios) == (pytest.approx(0), 0, {"ball": 1})
    doubled = muonsight.score(2 * values, SCENE)
    assert (doubled.error, doubled.ratios) == (pytest.approx(0, abs=1e-9), {"ball": 2})
    near, far = (muonsight.score(np.roll(values, n, 0), SCENE).error for n in (1, 3))
    assert 0.05 < near < far < 1
    for useless in (0 * values, np.nan * values, values.max() - values):
        assert muonsight.score(useless, SCENE).error == 1
    assert muonsight.score(truth.transpose("z", "y", "x"), SCENE) == perfect


def test_coverage_counts_voxels_within_their_errors(truth):
    noise = np.random.default_rng(0).normal(size=truth["density"].shape)
    errors = 0.1 * truth["density"]
    image = truth.assign(density=truth["density"] + noise * errors, uncertainty=errors)
    assert muonsight.score(image, SCENE).coverage == pytest.approx((0.68, 0.95), abs=0.03)


def test_what_cannot_be_scored_is_refused(truth):
    moved = truth.assign_coords(x=truth.x + 10)
    cases = [(moved, SCENE, "not at the x"), (np.zeros(3), SCENE, "shape")]
    cases += [(truth, SCENE | {"object": []}, "nothing to score")]
    cases += [(truth, SCENE | {"object": [BALL | {"material": "unknown"}]}, "unknown")]
    for image, scene, cause in cases:
        with pytest.raises(muonsight.InputError, match=cause):
            muonsight.score(image, scene)


@given(st.sampled_from(list(KINDS)), st.integers(0, 2**32))
def test_random_objects_lie_in_the_volume_and_in_or_clear_of_each_other(kind, seed):
    scene = muonsight.random_scene(kind, seed)
    assert scene == muonsight.random_scene(kind, seed) != muonsight.random_scene(kind, seed + 1)
    assert len(scene.objects) >= (3 if kind in ("drum", "bars") else 1)
    low, high = scene.region.bounds
    assert all(((s.bounds > low - 0.1) & (s.bounds < high + 0.1)).all() for s in scene.objects)
    for earlier, later in itertools.combinations(scene.objects, 2):
        points = np.random.default_rng(0).uniform(*later.bounds, (300, 3))
        assert len(set(owners([earlier], points[owners([later], points) == 0]))) == 1


def test_random_contents_go_around_a_rigs_known_objects():
    table = box("Al", [240, 240, 40], [0, 0, -20], known=True)
    scene = muonsight.random_scene(seed=3, rig=rig(table, BALL))
    assert scene.objects[0].known and "ball" not in [solid.name for solid in scene.objects]
    assert scene.objects[1:]
    assert all(s.bounds[0, 2] > 0 or s.bounds[1, 2] < -40 for s in scene.objects[1:])
    with pytest.raises(muonsight.InputError, match="known objects in the middle"):
        muonsight.random_scene("drum", rig=rig(table))


def test_a_labelled_set_pairs_each_image_with_its_own_truth(tmp_path):
    data = muonsight.labelled_data(3, "bricks", hours=8, seed=5, output=tmp_path)
    assert data["density"].dims == data["truth"].dims == ("seed", "x", "y", "z")
    assert xr.load_dataset(tmp_path / "data.nc").equals(data)
    scenes = [muonsight.load_scene(tmp_path / f"{seed}.toml") for seed in (5, 6, 7)]
    assert muonsight.true_image(scenes[1])["density"].equals(data["truth"].sel(seed=6, drop=True))
    hits = pl.read_parquet(tmp_path / "7.parquet")
    again = muonsight.image(hits, scenes[2], method="poca")
    assert "p" not in hits.columns
    assert again["density"].equals(data["density"].sel(seed=7, drop=True))
    assert muonsight.score(again, scenes[2]).rms is None
