"""The classic methods' values, each against a slow and obvious version of its paper."""

from itertools import combinations

import numpy as np
import pytest
from scattered_muons import KICK, Grid, p_beta, scatter

from muonsight import image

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
