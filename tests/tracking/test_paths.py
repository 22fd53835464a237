import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import DATA, PLANES, box, rig
from scipy.interpolate import CubicHermiteSpline
from straight_tracks import wide

from muonsight import InputError, paths, simulate
from muonsight.rig.run import Run
from muonsight.tracking import curves

SLAB = {
    "detector": {"planes": [150, 100, 50, -50, -100, -150], "size": [150, 150], "resolution": 0},
    "volume": {"center": [0, 0, 0], "size": [150, 150, 50], "voxel": 5},
}
KNOWN = {"object": [box("W", [150, 150, 50], known=True)]}
pairs = st.tuples(st.floats(-1, 1), st.floats(-1, 1)).map(np.array)


@pytest.fixture(scope="module")
def geant4():
    return pl.read_parquet(DATA / "geant4_slab.parquet")


def residuals(hits, found):
    truth = hits[found["muon"]]
    return np.array([found[axis] - truth[f"true_{axis}"] for axis in "xy"])


def width(values):
    return np.percentile(np.abs(values), 68.27)


def one_muon(start, slope, gap, kink):
    """A block of curves for two tracks that are given at z = 0."""
    z = np.array(PLANES, float)[:, None]
    across = start - z * slope + (z < 0) * (gap - z * kink)
    table = wide(np.c_[across, z][..., None])
    scene = rig(resolution=0, detector={"size": [2000, 2000], "self_check": False})
    return curves.to_blocks(curves.curve_columns(Run(table, scene).tracks(), (0, 0, 0), 200))[0]


@pytest.mark.parametrize("matter", ["image", "uniform"])
def test_geant4s_muons_are_found_at_mid_depth_of_an_unknown_slab(geant4, matter):
    found = paths(geant4.drop("p"), SLAB, 0, matter=matter)
    assert width(residuals(geant4, found)) < 0.128  # 0.125, and the noise of 6,000 muons
    assert (
        0.8
        < width(residuals(geant4, found) / found.select("sigma_x", "sigma_y").to_numpy().T)
        < 1.2
    )


@pytest.mark.parametrize("resolution", [0, 0.2])
def test_sigma_is_honest_through_a_known_slab(geant4, resolution):
    noise = np.random.default_rng(0).normal(0, resolution, (12, len(geant4)))
    blurred = geant4.with_columns(
        geant4[name] + error for name, error in zip(geant4.columns, noise, strict=False)
    )
    found = paths(
        blurred, SLAB | KNOWN | {"detector": SLAB["detector"] | {"resolution": resolution}}, 0
    )
    assert (
        0.9
        < width(residuals(geant4, found) / found.select("sigma_x", "sigma_y").to_numpy().T)
        < 1.1
    )


def test_in_even_matter_the_path_is_muteas_cubic_with_its_variance():
    scene = SLAB | KNOWN | {"source": {"kind": "beam", "momentum": 1e5}}
    hits, heights = simulate(scene, muons=50), np.array([-15.0, 0, 10])
    found = paths(hits, scene, heights, matter="known")
    x = np.array([hits[f"x{plane}"] for plane in range(6)], float)
    above, below = np.polyfit([150, 100, 50], x[:3], 1), np.polyfit([-50, -100, -150], x[3:], 1)
    cubic = CubicHermiteSpline(
        [-25, 25], [below[1] - 25 * below[0], above[1] + 25 * above[0]], [below[0], above[0]]
    )
    assert found["x"].to_numpy() == pytest.approx(cubic(heights).T.ravel(), abs=3e-4)
    assert found["dx_dz"].to_numpy() == pytest.approx(cubic(heights, 1).T.ravel(), abs=2e-5)
    gain = (13.6 / 1e5 * (1 + 0.038 * np.log(50 / 3.504))) ** 2 / 3.504
    closed_form = np.sqrt(gain * (25 - heights) ** 3 * (25 + heights) ** 3 / (3 * 50**3))
    assert np.median(found["sigma_x"].to_numpy().reshape(-1, 3), axis=0) == pytest.approx(
        closed_form, rel=0.08
    )


def test_the_path_bends_where_the_matter_is():
    scene = rig(
        box("Pb", [500, 500, 20], (0, 0, 80)), size=(400, 400, 200), resolution=0, probes=[0]
    )
    hits = simulate(scene, muons=30_000).rename({"true_x0": "true_x", "true_y0": "true_y"})
    image, uniform = (
        width(residuals(hits, paths(hits, scene, 0, matter=m))) for m in ("image", "uniform")
    )
    assert image < uniform / 2


def test_rows_keep_their_numbers_when_one_is_dropped(geant4):
    hits = geant4.head(200)
    hits = hits.with_columns(hits[name].scatter(3, None) for name in ("x0", "x1"))
    assert paths(hits, SLAB, [0, 5], matter="known")["muon"][:8].to_list() == [
        0,
        0,
        1,
        1,
        2,
        2,
        4,
        4,
    ]


def test_a_height_outside_the_planes_is_refused(geant4):
    with pytest.raises(InputError, match="within the planes"):
        paths(geant4, SLAB, 500)


@given(pairs, pairs, pairs, st.floats(-140, 140))
def test_the_quick_curve_is_hermites(slope, gap, kink, height):
    slope, kink = 0.4 * slope, 0.05 * kink
    block = one_muon(np.zeros(2), slope, gap, kink)
    ends = [gap + 100 * (slope + kink), -100 * slope]
    cubic, within = (
        CubicHermiteSpline([-100, 100], ends, [-slope - kink, -slope]),
        np.clip(height, -100, 100),
    )
    expected = cubic(within) + (height - within) * cubic(within, 1)
    assert curves.position(block, 0, np.float32(height)) == pytest.approx(expected, abs=1e-3)


@given(pairs, pairs, st.floats(0, 6.28))
def test_closest_approach_is_the_least_squares_point(slope, gap, azimuth):
    slope, kink = 0.4 * slope, 0.03 * np.array([np.cos(azimuth), np.sin(azimuth)])
    u, v, apart = np.r_[slope, -1], np.r_[slope + kink, -1], np.r_[gap, 0]
    a, b = np.linalg.lstsq(np.c_[u, -v], apart)[0]
    found = curves.closest_approach(one_muon(np.zeros(2), slope, gap, kink), 0)
    assert found == pytest.approx((a * u + apart + b * v) / 2, abs=0.02)


@pytest.mark.parametrize(("before", "kink"), [(0.01, -0.02), (0.3, 5e-5), (0, 0.8)])
def test_angles_across_the_vertical_and_tiny_and_large(before, kink):
    block = one_muon(np.zeros(2), np.array([before, 0]), np.zeros(2), np.array([kink, 0]))
    exact = abs(np.arctan(before + kink) - np.arctan(before))
    assert curves.scattering_angle(block, 0) == pytest.approx(exact, rel=0.01)
