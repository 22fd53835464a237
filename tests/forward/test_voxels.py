import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from muonsight.forward.lattice import lattice_for
from muonsight.forward.sums import SUM_FIELDS, SUMS
from muonsight.forward.voxels import back, forward
from muonsight.imaging.classic.crossings import count_crossings
from muonsight.physics.typical_matter import power
from muonsight.scene.volume import Volume
from muonsight.tracking.curves import LANES, position, to_blocks

VOLUME = Volume(center=(0, 0, 0), size=(200, 160, 100), voxel=10)
LATTICE, FIRST = lattice_for(VOLUME), np.arange(1)
POWERS = ("zeroth", "first", "second", "third")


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
    }
    columns = {name: random.uniform(-width, width, count) for name, width in widths.items()}
    return to_blocks(
        columns | {key: np.full(count, 100.0) for key in ("width", "thickness", "loss")}
    )


def project(blocks, density):
    return forward(blocks, FIRST, LATTICE, np.sqrt(density).astype(np.float32))


def sampled(blocks, heights):
    return np.array([position(blocks[0], 0, np.float32(height)) for height in heights])


def test_a_slabs_moments_are_the_closed_form():
    density = np.zeros(LATTICE.shape)
    LATTICE.inside(density)[:, :, 6:9] = 50  # from z = 10 to 40
    moments = project(random_paths(0), density)
    for n, name in enumerate(POWERS, 1):
        assert moments[name] == pytest.approx(power(50**0.5)[0] * (40**n - 10**n) / n, rel=1e-5)


@given(st.integers(0, 999))
def test_back_projection_is_the_adjoint(seed):
    random, blocks = np.random.default_rng(seed), random_paths(seed)
    density = random.choice([1.0, 9, 57, 120, 200, 240, 300], LATTICE.shape)
    change = 2e-3 * density * random.uniform(0, 1, LATTICE.shape)
    weights, image = np.zeros(1, SUMS), np.zeros(LATTICE.shape, np.float32)
    for name, size in zip(SUM_FIELDS, (1, 0.01, 1e-3, 1e-5, 0.1, 1e-3), strict=True):
        weights[name] = random.uniform(0, size, LANES)
    back(blocks, FIRST, LATTICE, np.sqrt(density).astype("f4"), weights, range(len(image)), image)
    less, more = project(blocks, density - change), project(blocks, density + change)
    rise = sum((weights[name] * (more[name] - less[name])).sum() for name in SUM_FIELDS) / 2
    assert (image * change).sum() == pytest.approx(rise, rel=2e-3)


@pytest.mark.parametrize("seed", range(12))
def test_a_muon_is_counted_once_in_each_voxel_that_it_crosses(seed):
    blocks, heights = (
        random_paths(seed, 1, slope=0.9 if seed % 2 else 1.6),
        np.linspace(-49.999, 49.999, 4000),
    )
    edges = [np.r_[VOLUME.centres(axis) - 5, VOLUME.bounds[1, axis]] for axis in range(3)]
    crossed = np.histogramdd(np.c_[sampled(blocks, heights), heights], edges)[0] > 0
    assert abs(LATTICE.inside(count_crossings(blocks, LATTICE)) - crossed).sum() <= 1
