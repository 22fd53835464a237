"""Hits from a simulation that turns a muon only at the end of each step."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import PLANES, rig
from straight_tracks import tracks, wide

from muonsight import image
from muonsight.forward.lag import lagged, lagged_back
from muonsight.physics.moments import even_moments, shape_of


@pytest.mark.parametrize("steps", [2, 3, 10])
def test_equal_steps_give_the_moments_of_kinks_at_their_ends(steps):
    ends = 70 - 100 * np.arange(1, steps + 1) / steps
    found = lagged(shape_of(even_moments(0.01, 70, -30)), 50 / (steps - 1))
    assert found == pytest.approx([1, ends.mean(), ends.var()], rel=1e-4, abs=1e-4)


@given(st.floats(-80, 80), st.floats(30, 3000), st.floats(0.1, 40), st.integers(1, 3))
def test_undoing_the_lag_is_the_chain_rule(centre, variance, lag, which):
    point, weights = np.array([1, centre, variance, lag]), (1, 0.02, 3e-4)
    step = 1e-3 * np.eye(4)[which]
    less, more = (np.dot(weights, lagged(x[:3], x[3])) for x in (point - step, point + step))
    slopes, by_lag = lagged_back(point[:3], lag, weights)
    assert [*slopes, by_lag] @ step == pytest.approx((more - less) / 2, rel=1e-3, abs=1e-12)


def stepped_hits(steps, count=60_000):
    """3 GeV/c muons through 100 mm of iron, in equal steps. They are aimed in and around it."""
    random, points = np.random.default_rng(steps), tracks(count)
    points[:, :2] *= 0.5
    heights = np.array(PLANES)[:, None, None]
    slopes = (points[-1, :2] - points[0, :2]) / np.ptp(PLANES)
    step = 100 / steps
    for end in 50 - step * np.arange(1, steps + 1):
        middle = points[0, :2] + slopes * (PLANES[0] - end - step / 2)
        inside = (abs(middle) < 50).all(axis=0)
        kinks = random.normal(0, 14.5 / 2900 * (step / 17.6) ** 0.5, (2, count)) * inside
        points[:, :2] += kinks * np.maximum(end - heights, 0)
    points[:, :2] += random.normal(0, 0.1, (len(PLANES), 2, count))
    return wide(points) | {"p": np.full(count, 3000.0)}


@pytest.mark.parametrize(("steps", "least", "most"), [(100, 0, 3), (4, 8, 22)])
def test_a_block_keeps_its_place_however_long_the_steps(steps, least, most):
    found = image(stepped_hits(steps), rig(voxel=10))
    assert least <= found.attrs["lag"] < most
    column = found["density"].sel(x=slice(-40, 40), y=slice(-40, 40)).mean(["x", "y"])
    assert (column * column.z).sum() / column.sum() == pytest.approx(0, abs=4)
    upper, lower = column.sel(z=slice(0, 50)).mean(), column.sel(z=slice(-50, 0)).mean()
    assert [upper, lower] == pytest.approx([57, 57], rel=0.2)
