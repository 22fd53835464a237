import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import box, rig

from muonsight import simulate
from muonsight.forward.lattice import lattice_for
from muonsight.forward.view import view_of
from muonsight.forward.voxels import MOMENTS, back, forward
from muonsight.imaging.classic.crossings import count_crossings
from muonsight.imaging.classic.vertices import mutea_vertices
from muonsight.imaging.data_term import DataTerm
from muonsight.physics.typical_matter import heaviness
from muonsight.rig.run import Run
from muonsight.runtime.threads import Team
from muonsight.scene.volume import Volume
from muonsight.tracking.curves import LANES, departure, gap_at, position, to_blocks

VOLUME = Volume(center=(0, 0, 0), size=(200, 160, 100), voxel=10)
LATTICE, FIRST = lattice_for(VOLUME), np.arange(1)
POWERS = ("zeroth", "first", "second")


def random_paths(seed, count=LANES, slope=0.5):
    random = np.random.default_rng(seed)
    widths = {
        "x": 30,
        "y": 20,
        "slope_x": slope,
        "slope_y": slope,
        "gap_x": 1,
        "gap_y": 1,
        "kink_x": 0.04,
        "kink_y": 0.04,
        "middle": 0,
        "slowness": 0,
    }
    columns = {name: random.uniform(-width, width, count) for name, width in widths.items()}
    return to_blocks(columns | {"width": np.full(count, 100.0)})


def project(blocks, density):
    moments = np.empty(1, MOMENTS)
    forward(blocks, FIRST, LATTICE, np.sqrt(density).astype(np.float32), moments)
    return moments


def sampled(blocks, heights):
    return np.array([position(blocks[0], 0, np.float32(height)) for height in heights])


def test_a_slabs_moments_are_the_closed_form():
    density = np.zeros(LATTICE.shape)
    LATTICE.inside(density)[:, :, 6:9] = 50  # from z = 10 to 40
    moments = project(random_paths(0), density)
    for power, name in enumerate(POWERS, 1):
        assert moments[name] == pytest.approx(
            0.05 * heaviness(50**0.5) * (40**power - 10**power) / power, rel=1e-5
        )


@given(st.integers(0, 999))
def test_back_projection_is_the_adjoint(seed):
    random, blocks = np.random.default_rng(seed), random_paths(seed)
    density, weights, image = (
        random.uniform(0, 99, LATTICE.shape),
        np.zeros(1, MOMENTS),
        np.zeros(LATTICE.shape, np.float32),
    )
    for name, size in zip(POWERS, (1, 0.01, 0.001), strict=True):
        weights[name] = random.uniform(0, size, LANES)
    back(blocks, FIRST, LATTICE, weights, range(len(image)), image)
    moments = project(blocks, density)
    assert (image * density * heaviness.py_func(density**0.5)).sum() == pytest.approx(
        sum((weights[n] * moments[n]).sum() for n in POWERS), rel=1e-4
    )


@pytest.mark.parametrize("seed", range(12))
def test_a_muon_is_counted_once_in_each_voxel_that_it_crosses(seed):
    blocks, heights = (
        random_paths(seed, 1, slope=0.9 if seed % 2 else 1.6),
        np.linspace(-49.999, 49.999, 4000),
    )
    edges = [np.r_[VOLUME.centres(axis) - 5, VOLUME.bounds[1, axis]] for axis in range(3)]
    crossed = np.histogramdd(np.c_[sampled(blocks, heights), heights], edges)[0] > 0
    assert abs(LATTICE.inside(count_crossings(blocks, LATTICE)) - crossed).sum() <= 1


@pytest.mark.parametrize("seed", range(12))
def test_muteas_vertex_is_nearest_to_both_tracks_and_has_its_path_length(seed):
    blocks, heights = random_paths(seed, 1), np.linspace(-50, 50, 2001)
    block, vertex = blocks[0], mutea_vertices(blocks, LATTICE)[0]
    incoming = np.array([block["slope_x"][0], block["slope_y"][0], -1])
    outgoing = incoming + np.array([block["kink_x"][0], block["kink_y"][0], 0])

    def distances(height):
        away, gap = (np.r_[f(block, 0, np.float32(height)), 0] for f in (departure, gap_at))
        return sum(
            np.linalg.norm(np.cross(v, d)) / np.linalg.norm(d)
            for v, d in ((away, incoming), (away - gap, outgoing))
        )

    best = heights[np.argmin([distances(height) for height in heights])]
    if abs(best) == 50:
        assert abs(vertex["z"][0]) > 50  # it scattered outside the volume
        return
    assert distances(vertex["z"][0]) == pytest.approx(distances(best), rel=0.01)
    points = np.c_[sampled(blocks, heights), heights]
    same = (points // 10 == np.array([vertex[axis][0] for axis in "xyz"]) // 10).all(axis=1)
    arc = np.linalg.norm(np.diff(points, axis=0), axis=1)[same[1:]].sum()
    assert vertex["length"][0] == pytest.approx(max(arc, 1), rel=0.05, abs=0.25)


@pytest.mark.parametrize("columns", [[], ["p"]])
def test_the_gradient_is_the_slope_of_the_cost(columns):
    scene = rig(box("Al", [600, 600, 40]))
    run = Run(simulate(scene, muons=20_000).drop(columns), scene)
    lattice, store = lattice_for(run.scene.region), view_of(run)
    blocks, density = np.arange(len(store.blocks)), np.zeros(lattice.shape, np.float32)
    density[5:7], change = 3, np.zeros_like(density)
    change[5], change[8] = -0.5, 0.5  # the same thickness, moved up, so that no table changes
    density[8] = 2
    with Team() as team:
        data = DataTerm(store, lattice, team, paths_follow=False)
        slope = (data.full_gradient(blocks, np.sqrt(density)) * change).sum()
        less, more = (
            data.judge(blocks, np.sqrt(density + k * change))[0].sum(dtype=float)
            for k in (-0.5, 0.5)
        )
    assert slope == pytest.approx(more - less, rel=0.1)


def test_the_slope_in_the_lag_is_the_costs():
    scene = rig(box("Fe", [600, 600, 80]))
    run = Run(simulate(scene, muons=20_000), scene)
    lattice, store = lattice_for(run.scene.region), view_of(run)
    blocks, roots = np.arange(len(store.blocks)), np.zeros(lattice.shape, np.float32)
    roots[4:8] = 57**0.5
    with Team() as team:
        less, middle, more = (DataTerm(store, lattice, team, lag, False) for lag in (9, 10, 11))
        rise = more.judge(blocks, roots).costs - less.judge(blocks, roots).costs
        assert middle.gradient(blocks, roots).lag == pytest.approx(rise.sum() / 2, rel=0.1)
