"""The classic methods' values, each against a slow and obvious version of its paper."""

from itertools import combinations

import numpy as np
import pytest
from scattered_muons import KICK, Grid, Line, Muons, p_beta, scatter
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import gaussian_filter

from muonsight import InputError, image

GRID = Grid(count=4, voxel=40)
MRAD2_PER_CM = 1e7  # in one rad²/mm


@pytest.fixture(scope="module")
def phantom():
    """1/X0 in 1/m: lead and iron in aluminium, with no symmetry that could hide a swapped axis."""
    density = np.full(GRID.shape, 11.0)
    density[1, 2, 2], density[2, 1:3, 0] = 178, 57
    return density


@pytest.fixture(scope="module")
def muons(phantom):
    """Some pass beside the volume, and some leave through its sides."""
    return scatter(GRID, phantom, 3000, reach=100)


def density_of(muons, method, **settings):
    return image(muons.hits(), GRID.scene, method=method, **settings)["density"].values.ravel()


def test_asr_is_the_upper_quartile_of_the_angles_of_the_muons_near_a_voxel(muons):
    angles, expected = abs(muons.plane_angles) * muons.to_3_gev[:, None], []
    for centre in GRID.centres:
        apart = [line.at(centre[2]) - centre for line in (muons.before, muons.after)]
        near = np.linalg.norm(apart, axis=-1).max(axis=0) < 0.75 * GRID.voxel
        expected.append(np.quantile(angles[near], 0.75) * 1000)
    ratios = density_of(muons, "asr") / expected
    # Histograms stand in for the lists, which blurs each quantile a little.
    assert ratios == pytest.approx(1, abs=0.07)
    assert ratios.mean() == pytest.approx(1, abs=0.015)


def test_bca_is_the_median_over_pairs_of_a_voxels_hardest_scatters(muons):
    found = image(muons.hits(), GRID.scene, method="bca")
    vertices, angles = muons.closest_approach(), muons.angle * muons.to_3_gev
    expected, compared = np.zeros(GRID.count**3), found.attrs["muons_per_voxel"]
    for voxel in range(len(expected)):
        inside = np.flatnonzero(GRID.number(vertices) == voxel)
        if len(inside) >= compared:
            hardest = sorted(inside, key=lambda muon: -angles[muon])[:compared]
            metrics = [
                np.linalg.norm(vertices[a] - vertices[b]) / (angles[a] * angles[b])
                for a, b in combinations(hardest, 2)
            ]
            expected[voxel] = np.exp(-np.median(np.log(metrics))) * MRAD2_PER_CM
    assert 0 < np.count_nonzero(expected) < len(expected)
    assert found["density"].values.ravel() == pytest.approx(expected, rel=1e-3)


def schultz_weights(muons):
    """W along PoCA's two segments, with offsets taken at z = 0: (muon, voxel, 2, 2)."""
    heights, every = GRID.heights(200), np.arange(len(muons.momentum))
    bend, secant = muons.closest_approach()[:, 2], np.linalg.norm(muons.before.step, axis=1)
    weights = np.zeros((len(every), GRID.count**3 + 1, 2, 2))
    for z in heights:
        here = np.where((z > bend)[:, None], muons.before.at(z), muons.after.at(z))
        lever = np.c_[np.ones_like(secant), z * secant]
        length = (heights[0] - heights[1]) * secant[:, None, None]
        weights[every, GRID.number(here)] += length * lever[:, :, None] * lever[:, None, :]
    return weights[:, :-1]


def schultz_data(muons):
    """Angle and offset in two projections across the flight: (muon, projection, 2)."""
    forward = muons.before.direction
    first = np.cross(forward, [0, 1, 0])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    across = np.stack([first, np.cross(forward, first)], axis=1)
    return across @ np.stack([muons.after.direction, muons.after.point - muons.before.point], 2)


def schultz_em(muons, updates):
    """The paper's mean update of 1/X0, in 1/m."""
    variance_per_mm = (KICK / p_beta(muons.momentum)) ** 2 / 1000
    weights = schultz_weights(muons) * variance_per_mm[:, None, None, None]
    crossing, data = np.count_nonzero(weights[..., 0, 0], axis=0), schultz_data(muons)
    weights = weights.transpose(1, 0, 2, 3).reshape(len(crossing), -1)
    density = np.full(len(crossing), 10.0)
    for _ in range(updates):
        inverse = np.linalg.inv((density @ weights).reshape(-1, 2, 2))
        pulls = data @ inverse
        excess = pulls.transpose(0, 2, 1) @ pulls / 2 - inverse
        density = density + density**2 * (weights @ excess.ravel()) / crossing
    return density


def test_mlsd_reaches_the_image_of_the_papers_em(phantom):
    muons = scatter(GRID, phantom, 6000, reach=72)
    found = image(muons.hits(), GRID.scene, method="mlsd")
    expected = schultz_em(muons, found.attrs["updates"])
    ours, expected = found["density"].values, expected.reshape(GRID.shape)
    # The slow version has one kick for all matter. Ours varies with thickness, Z and slowing.
    assert ours.sum() == pytest.approx(expected.sum(), rel=0.08)
    assert ours.mean(axis=(0, 1)) == pytest.approx(expected.mean(axis=(0, 1)), rel=0.15)
    assert ours[phantom > 20] == pytest.approx(expected[phantom > 20], rel=0.25)
    assert np.median(abs(ours / expected - 1)) < 0.15
    assert expected[phantom > 20] == pytest.approx(phantom[phantom > 20], rel=0.1)


def most_probable_path(muons, heights):
    """The cubic that joins both tracks at the volume's faces: (height, muon, x y z)."""
    ends = [muons.after.at(-GRID.half), muons.before.at(GRID.half)]
    slopes = [-muons.after.step, -muons.before.step]
    return CubicHermiteSpline([-GRID.half, GRID.half], ends, slopes)(heights)


def slow_mutea(muons, max_angle):
    """Equations 10 to 12, on a path of many short steps. It returns λ and N."""
    path = most_probable_path(muons, GRID.heights(800))
    steps = np.linalg.norm(np.gradient(path, axis=0), axis=-1)
    nearest = np.argmin(muons.before.distance(path) + muons.after.distance(path), axis=0)
    kept = abs(muons.plane_angles).max(axis=1) * muons.to_3_gev <= max_angle
    voxels, angles = GRID.number(path), muons.angle * muons.to_3_gev
    sums, crossing = np.zeros((2, GRID.count**3 + 1))
    for muon in np.flatnonzero(kept):
        crossing[np.unique(voxels[:, muon])] += 1
        voxel = voxels[nearest[muon], muon]
        length = steps[voxels[:, muon] == voxel, muon].sum()
        sums[voxel] += angles[muon] ** 2 / max(length, 0.1 * GRID.voxel)
    return sums[:-1] / crossing[:-1] * MRAD2_PER_CM, crossing[:-1]


def test_mutea_follows_equations_10_to_12(phantom):
    muons, max_angle = scatter(GRID, phantom, 1500, reach=100), 0.012
    expected, crossing = slow_mutea(muons, max_angle)
    found = image(
        muons.hits(), GRID.scene, method="mutea", max_angle=max_angle, smoothing=0, threshold=0
    )
    assert found["muons"].values.ravel() == pytest.approx(crossing, abs=2)
    # A vertex within a step of a face may go to either voxel.
    errors = abs(found["density"].values.ravel() / expected - 1)
    assert np.count_nonzero(errors > 0.015) <= 4
    assert found["density"].sum() == pytest.approx(expected.sum(), rel=0.01)


@pytest.mark.parametrize(("height", "layer"), [(150, -1), (-150, 0)])
def test_mutea_puts_a_scatter_beyond_the_volume_at_the_end_of_its_path(height, layer):
    kink, straight = np.array([[0.01, 0, 0]]), np.array([[0, 0, -1.0]])
    point = np.array([[17.3, 21.6, 0]])
    muon = Muons(Line(point, straight), Line(point + kink * height, straight + kink), np.r_[3000.0])
    expected = np.zeros(GRID.shape)
    expected[2, 2, layer] = 0.01**2 / GRID.voxel * MRAD2_PER_CM
    found = np.nan_to_num(density_of(muon, "mutea", smoothing=0))
    assert found == pytest.approx(expected.ravel(), rel=1e-3)


def test_poca_is_the_mean_square_angle_of_the_muons_that_pass_the_filter(muons):
    kept = abs(muons.plane_angles).max(axis=1) * muons.to_3_gev <= 0.012
    vertices, heights = muons.closest_approach(), GRID.heights(800)[:, None]
    above = (heights > vertices[:, 2])[..., None]
    crossed = GRID.number(np.where(above, muons.before.at(heights), muons.after.at(heights)))
    squares = (muons.angle * muons.to_3_gev) ** 2 / GRID.voxel * MRAD2_PER_CM
    expected = [
        squares[kept & (GRID.number(vertices) == voxel)].sum()
        / np.count_nonzero(kept & (crossed == voxel).any(axis=0))
        for voxel in range(GRID.count**3)
    ]
    assert density_of(muons, "poca", max_angle=0.012) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("method", ["poca", "mutea"])
def test_the_threshold_comes_before_the_smoothing(muons, method):
    raw = image(muons.hits(), GRID.scene, method=method, smoothing=0, threshold=0)
    density, weights = raw["density"].values, raw["muons"].values.astype(float)
    bright = np.where(density < 0.2 * np.quantile(density, 0.999), 0, density)
    expected = gaussian_filter(bright * weights, 1) / gaussian_filter(weights, 1)
    found = density_of(muons, method, smoothing=1, threshold=0.2)
    assert found == pytest.approx(expected.ravel(), rel=1e-4)


def test_a_filter_that_leaves_no_muon_is_named(phantom):
    with pytest.raises(InputError, match="bends by less than 1e-06 rad"):
        density_of(scatter(GRID, phantom, 50, reach=50), "mutea", max_angle=1e-6)
