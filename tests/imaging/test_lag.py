"""Hits from a simulation that turns a muon only at the end of each step."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import PLANES, rig
from straight_tracks import tracks, wide

from muonsight import image
from muonsight.forward.lag import SHAPE_FIELDS, apply_lag, undo_lag
from muonsight.physics.moments import even_moments
from muonsight.tracking.curves import block_type

POWERS = ["zeroth", "first", "second"]


def block_of(values):
    return np.array([tuple(values)], block_type(POWERS))[0]


def lagged(moments, lag):
    sums, shape = block_of(moments), np.zeros(1, block_type(SHAPE_FIELDS))[0]
    apply_lag(sums, np.float32(lag), shape)
    return np.array([sums[name][0] for name in POWERS], float), shape


@pytest.mark.parametrize("steps", [2, 3, 10])
def test_equal_steps_give_the_moments_of_kinks_at_their_ends(steps):
    ends = 70 - 100 * np.arange(1, steps + 1) / steps
    found, _ = lagged(even_moments(0.01, 70, -30), lag=50 / (steps - 1))
    assert found == pytest.approx([np.mean(ends**n) for n in range(3)], rel=1e-4)


@given(st.floats(-80, 80), st.floats(20, 200), st.floats(0, 40), st.floats(-100, 100))
def test_undoing_the_lag_is_the_chain_rule(bottom, height, lag, added_at):
    moments = np.array(even_moments(1 / height, bottom + height, bottom))
    weights, added = np.array([1, 0.02, 3e-4]), 2e-4 * added_at ** np.arange(3)
    slopes = block_of(weights)
    undo_lag(slopes, np.float32(lag), lagged(moments, lag)[1])
    rise = weights @ (lagged(moments + added, lag)[0] - lagged(moments - added, lag)[0]) / 2
    assert [slopes[name][0] for name in POWERS] @ added == pytest.approx(rise, rel=0.02, abs=4e-6)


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
