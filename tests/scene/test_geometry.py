import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from muonsight.geometry import packed
from muonsight.scene.solids import Solid
from muonsight.scene.volume import Volume

SHAPES = {
    "box": {"size": (60, 40, 20)},
    "cylinder": {"radius": 25, "height": 70},
    "sphere": {"radius": 30},
}
turns = st.tuples(*[st.sampled_from([0, 90, 17, -130])] * 3)


def solid(shape, rotation=0, center=(3, -4, 5)):
    return Solid(shape=shape, material="Fe", center=center, rotation=rotation, **SHAPES[shape])


def contains(body, points):
    turn = Rotation.from_euler("xyz", body.rotation, degrees=True)
    x, y, z = turn.inv().apply(points - body.center).T
    if body.shape == "box":
        return (abs(x) < 30) & (abs(y) < 20) & (abs(z) < 10)
    return (
        np.hypot(x, y) ** 2 + z**2 < 900
        if body.shape == "sphere"
        else (np.hypot(x, y) < 25) & (abs(z) < 35)
    )


@given(st.sampled_from(list(SHAPES)), turns, st.integers(0, 999))
def test_a_chord_is_where_points_lie_inside(shape, rotation, seed):
    body, random = solid(shape, rotation), np.random.default_rng(seed)
    (x, y), slopes = random.uniform(-25, 25, 2), random.uniform(-0.5, 0.5, 2) * (seed % 3 > 0)
    depths = np.linspace(-80, 80, 3201)
    points = np.c_[x + slopes[0] * depths, y + slopes[1] * depths, -depths]
    enter, leave = packed.chord(packed.pack([body])[0], (x, y, 0.0, *slopes))
    assert max(leave - enter, 0) == pytest.approx(contains(body, points).sum() * 0.05, abs=0.11)


@given(st.sampled_from(list(SHAPES)), turns)
def test_bounds_are_tight(shape, rotation):
    body = solid(shape, rotation)
    points = np.random.default_rng(0).uniform(*(body.bounds + np.array([[-5], [5]])), (200_000, 3))
    inside = points[contains(body, points)]
    slack = np.array([inside.min(axis=0) - body.bounds[0], body.bounds[1] - inside.max(axis=0)])
    assert slack.min() >= 0
    assert slack.max() < 3  # random points seldom fall in a corner


def test_a_later_solid_replaces_an_earlier_one():
    volume = Volume(center=(0, 0, 0), size=(100, 100, 100), voxel=10)
    ball, brick = (
        solid("sphere", center=(0, 0, 0)),
        Solid(shape="box", material="W", center=(0, 0, 1), size=(20, 20, 3)),
    )
    means = packed.voxel_means([ball, brick], np.array([1.0, 11.0]), volume, 16)
    assert means.sum() * 1000 == pytest.approx(4 / 3 * np.pi * 30**3 + 10 * 20 * 20 * 3, rel=1e-3)
