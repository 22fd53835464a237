"""The per-muon density and the geometry under it, against slow and obvious versions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import muonsight
from muonsight.identification import chords
from muonsight.identification.coat import Coat
from muonsight.identification.crossings import Crossings
from muonsight.identification.response import NODES, SCALES, Response
from muonsight.identification.specimen import Specimen
from muonsight.physics.highland import path_covariance
from muonsight.scene.solids import Solid

SHAPES = [
    {"shape": "box", "size": (80, 50, 120), "rotation": (20, 35, 10)},
    {"shape": "cylinder", "radius": 30, "height": 150, "rotation": (90, 0, 30)},
    {"shape": "cylinder", "radius": 30, "height": 70},
    {"shape": "sphere", "radius": 45},
]
DEPTHS = np.arange(0.025, 350, 0.05)


def inside(solid, points, growth=0.0):
    local, half = (points - solid.center) @ solid.axes.T, solid.half_size + growth
    if solid.shape == "box":
        return (abs(local) < half).all(-1)
    if solid.shape == "sphere":
        return np.linalg.norm(local, axis=-1) < half[0]
    return (np.hypot(local[..., 0], local[..., 1]) < half[0]) & (abs(local[..., 2]) < half[2])


def lines_and_points(count=40):
    rng = np.random.default_rng(3)
    slopes = rng.uniform(-0.5, 0.5, (2, count))
    starts = rng.uniform(-40, 40, (2, count)) - 175 * slopes
    lines = np.r_[starts, np.full((1, count), 175), slopes].astype(np.float32)
    directions = np.r_[lines[3:], -np.ones((1, count))].T
    return lines, lines[:3].T[:, None] + directions[:, None] * DEPTHS[:, None]


def summed(density, lines, points, reference):
    secant = np.sqrt(1 + lines[3] ** 2 + lines[4] ** 2)[:, None]
    t = (points[..., 2] - reference) * secant
    return np.array([(density * t**n * secant * 0.05).sum(axis=1) for n in range(3)])


def assert_moments_close(found, expected):
    scale = np.abs(expected).max(axis=1, keepdims=True)
    np.testing.assert_allclose(found / scale, expected / scale, atol=5e-3)


@pytest.mark.parametrize("shape", SHAPES)
def test_moments_match_small_steps_where_fixtures_overlap_the_object(shape):
    bath = Solid(shape="box", material="water", center=(0, 0, 0), size=(200, 200, 200))
    named = Solid(material="unknown", center=(5, -3, 20), **shape)
    rod = Solid(shape="cylinder", material="Fe", center=(10, 0, 0), radius=15, height=120)
    lines, points = lines_and_points()
    matters = np.array([(0.1, 2.0), (1, 0), (0.5, 3.0)])
    own, around, loss = chords.trace([bath, named, rod], matters, 1, lines, -175)

    in_rod = inside(rod, points)
    in_named = inside(named, points) & ~in_rod
    in_bath = inside(bath, points) & ~in_rod & ~in_named
    assert_moments_close(own, summed(in_named, lines, points, 20))
    assert_moments_close(around, summed(0.1 * in_bath + 0.5 * in_rod, lines, points, 20))
    assert_moments_close(loss[None], summed(2 * in_bath + 3 * in_rod, lines, points, 20)[:1])


def specimen_of(shape):
    solid = {"name": "it", "material": "unknown", "center": (0, 0, 10), **shape}
    detector = {"planes": [375, 175, -175, -375], "size": [300, 300]}
    return Specimen.of(muonsight.load_scene({"detector": detector, "object": [solid]}), "it")


@pytest.mark.parametrize("shape", SHAPES)
def test_depth_is_the_upright_path_through_the_centre(shape):
    specimen = specimen_of(shape)
    points = np.c_[0 * DEPTHS, 0 * DEPTHS, 175 - DEPTHS]
    assert specimen.depth == pytest.approx(0.05 * inside(specimen.solid, points).sum(), abs=0.1)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_coat_matches_small_steps(shape):
    specimen = specimen_of(shape)
    solid, (lines, points) = specimen.solid, lines_and_points()
    crosses = inside(solid, points).any(axis=1)
    lines, points = np.ascontiguousarray(lines[:, crosses]), points[crosses]
    found = Coat(0.3, 12.0, 0.2, 0.05, 30.0, 20.0).along(lines, specimen)

    low, high = solid.bounds[:, 2]
    density = 0.3 / 12 * (inside(solid, points, 12) & ~inside(solid, points))
    density += 0.2 * (abs(points[..., 2] - high - 30) < 0.5)
    density += 0.05 * (abs(points[..., 2] - low + 30) < 0.5)
    assert_moments_close(found[:3], summed(density, lines, points, 10))
    np.testing.assert_allclose(found[3], 20 * found[0], rtol=1e-6)


def test_one_radiation_length_gives_the_pdg_width():
    variance, covariance, offset = path_covariance((1.0, 0.0, 100**2 / 12), 1e5, 0.0, 1.0)
    assert np.sqrt(variance) == pytest.approx(13.6 / 1e5, rel=2e-3)
    assert (covariance, offset / variance) == pytest.approx((0, 100**2 / 12))


def test_a_slowing_muon_scatters_as_the_sum_of_thin_slices():
    t = np.linspace(49.95, -49.95, 1000)
    kinetic = 1000 - 250 * (50 - t) / 100
    weights = (13.6 * (kinetic + 105.66) / (kinetic * (kinetic + 211.32))) ** 2 / len(t)
    found = path_covariance((1.0, 0.0, 100**2 / 12), 1000.0, 250.0, 1.0)
    assert found == pytest.approx([(weights * t**n).sum() for n in range(3)], rel=0.03)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(1, 200), st.floats(-80, 80), st.floats(0, 3e-3), st.integers(0, 1000))
def test_the_kernel_is_a_mixture_of_gaussians(length, centre, blur, seed):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.ones(NODES), 1).astype(np.float32)
    noise = blur**2 * np.array([1, 20, 9e4])

    def column(*values):
        return np.array(values, np.float32)[:, None]

    def muon(angle, offset):
        return Crossings(
            np.zeros(1, int),
            column(0, 0, 0, 0, 0),
            column(angle @ angle, angle @ offset, offset @ offset),
            column(*noise),
            column(length, length * centre, length * (centre**2 + length**2 / 12)),
            column(0.002, 0, 40),
            column(0)[0],
            column(3000)[0],
            np.zeros(1, bool),
            np.zeros(1, int),
        )

    def as_matrix(triple):
        return np.ravel(triple).astype(float)[[0, 1, 1, 2]].reshape(2, 2)

    response = Response(0.05, 1.0, 1.0, 1.0, weights)
    expected = as_matrix(response.expected(muon(np.zeros(2), np.zeros(2))))
    pairs = rng.multivariate_normal([0, 0], as_matrix(noise) + expected, 2)

    def slow(factor):
        covariances = [as_matrix(noise) + factor * s * expected for s in SCALES.astype(float)]
        densities = [
            multivariate_normal(cov=c, allow_singular=True).pdf(pairs).prod() for c in covariances
        ]
        return np.log(weights[0] @ densities)

    (log_likelihood,), (slope,) = response.evaluate(muon(*pairs.T))
    assert log_likelihood == pytest.approx(slow(1), abs=5e-3)
    assert slope == pytest.approx((slow(np.exp(1e-3)) - slow(np.exp(-1e-3))) / 2e-3, abs=5e-3)
