"""A position and a direction on each side, however the direction is written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from straight_tracks import ENDS, directed, long, scene_of, wide

from muonsight import InputError, read_hits
from muonsight.hits.table import Hits

POINTS, SLOPES = directed(kink=0.02)
MOMENTA = np.linspace(600, 9000, 300)


def as_written(slopes):
    """Each way to write the directions, as the patterns of names and their (plane, muon) values."""
    x, y = slopes.swapaxes(0, 1)
    u, v, w = np.array([x, y, -np.ones_like(x)]) / np.sqrt(1 + x**2 + y**2)
    return {
        "momentum": {"px": u * MOMENTA, "py": v * MOMENTA, "pz": w * MOMENTA},
        "unit vector": {"dirX": u, "dirY": v, "dirZ": w},
        "unit vector called p": {"px": u, "py": v, "pz": w},
        "vector that points back": {"dx": -u, "dy": -v, "dz": -w},
        "u v w": {"u": u, "v": v, "w": w},
        "two cosines": {"cos_x": u, "cos_y": v},
        "dx/dz": {"dxdz": -x, "dydz": -y},
        "slopes": {"tx": x, "ty": y},
        "angles": {"theta_x": np.arctan(x), "theta_y": np.arctan(y)},
        "angles in mrad": {"angleX": -1e3 * np.arctan(x), "angleY": -1e3 * np.arctan(y)},
        "angles from +z": {"ax": np.arctan2(u, w), "ay": np.arctan2(v, w)},
        "polar": {"Theta": np.arccos(w), "Phi": np.arctan2(v, u)},
        "zenith": {"zenith": np.degrees(np.arccos(-w)), "azimuth": np.degrees(np.arctan2(v, u))},
    }


def table_of(points, columns, sides=None):
    if sides is None:
        return long(points) | {name: values.T.ravel() for name, values in columns.items()}
    columns = dict(zip("xyz", points.swapaxes(0, 1), strict=True)) | columns
    return {s.format(name): v[n] for name, v in columns.items() for n, s in enumerate(sides)}


def assert_read(table, points=POINTS, slopes=SLOPES, atol=1e-6, **stated):
    batches = list(read_hits(table, scene_of(ENDS, stated)))
    np.testing.assert_allclose(Hits.join(batches).positions, points[:, :2], atol=1e-4)
    np.testing.assert_allclose(Hits.join(batches).slopes, slopes, atol=atol)
    return batches[0]


SIDES = [None, ("{}0", "{}1"), ("{}_in", "{}_out"), ("top_{}", "bottom_{}"), ("{}Entry", "{}Exit")]


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    way=st.sampled_from(list(as_written(SLOPES))),
    sides=st.sampled_from(SIDES),
    mm_per_unit=st.sampled_from([1, 10, 1000]),
    shuffle=st.randoms(),
)
def test_every_way_to_write_a_direction(way, sides, mm_per_unit, shuffle):
    table = table_of(POINTS / mm_per_unit, as_written(SLOPES)[way], sides)
    hits = assert_read({name: table[name] for name in shuffle.sample(list(table), len(table))})
    if way == "momentum":
        np.testing.assert_allclose(hits.momentum, MOMENTA[: len(hits)], rtol=1e-6)
    else:
        assert hits.momentum is None


@pytest.mark.parametrize("way", ["momentum", "polar", "zenith", "angles in mrad"])
def test_in_a_beam_the_scattering_tells_the_way(way):
    points, slopes = directed(kink=0.01, beam=True)
    assert_read(table_of(points, as_written(slopes)[way]), points, slopes, atol=1e-4)


def test_other_axes():
    vector = as_written(SLOPES)["unit vector"]
    turned = {"dirX": vector["dirX"], "dirY": vector["dirZ"], "dirZ": -vector["dirY"]}
    table = table_of(POINTS[:, [0, 2, 1]] * [[1], [1], [-1]], turned, SIDES[1])
    assert_read(table, axes=["x", "-z", "y"])


def test_columns_that_the_scene_names():
    first, second = as_written(SLOPES)["polar"].values()
    table = table_of(POINTS, {"alpha": first, "beta": second})
    with pytest.raises(InputError, match="no columns of directions"):
        assert_read(table)
    assert_read(table, direction=["alpha", "beta"])
    table = table_of(POINTS, {"alpha": first, "beta": second}, SIDES[1])
    assert_read(table, direction=[["alpha0", "beta0"], ["alpha1", "beta1"]])


def test_the_muon_is_picked_from_among_other_hits():
    table = table_of(POINTS, as_written(SLOPES)["slopes"])
    others, slopes = directed(seed=1)
    noise = table_of(others, as_written(slopes * 0.5)["slopes"])
    both = {name: np.r_[noise[name][::7], table[name]] for name in table}
    rows = np.argsort(both["event"], kind="stable")
    hits = assert_read({name: values[rows] for name, values in both.items()})
    assert hits.unread.ignored_hits == {"off the muon's track": 86}


def test_directions_that_lead_elsewhere_are_refused():
    x, y = SLOPES.swapaxes(0, 1)
    with pytest.raises(InputError, match="tx0, ty0, tx1, ty1 do not lead"):
        assert_read(table_of(POINTS, {"tx": y, "ty": x}, SIDES[1]))


def test_two_planes_without_directions_are_refused():
    with pytest.raises(InputError, match="nor of a position and a direction on two"):
        assert_read(wide(POINTS))
