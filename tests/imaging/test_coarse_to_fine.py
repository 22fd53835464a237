"""A large grid is fitted on coarser ones first."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import box, rig

import muonsight
from muonsight.forward.lattice import lattice_for
from muonsight.imaging.map import schedule
from muonsight.imaging.resampling import on_lattice
from muonsight.scene.volume import Volume

SPLITS = st.sampled_from([1, 2])


def slope(lattice):
    z, x, y = np.meshgrid(*map(lattice.centres, range(3)), indexing="ij")
    return (x + 2 * y + 3 * z).astype(np.float32)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.tuples(*[st.integers(1, 11)] * 3), SPLITS, SPLITS)
def test_a_coarser_lattice_covers_the_volume_and_carries_a_slope_back(shape, split, its_split):
    volume = Volume(center=(0, 0, 0), size=tuple(10.0 * count for count in shape), voxel=10)
    fine = lattice_for(volume, split, np.full((2, 2), 30.0))
    coarse = fine.coarser(its_split)
    np.testing.assert_array_equal(
        coarse.faces[[0, 1, 2, -3, -2, -1]], fine.faces[[0, 1, 2, -3, -2, -1]]
    )
    for axis in (1, 2):
        half, centres = 10 / its_split, coarse.centres(axis)[1:-1]
        assert centres[0] - half == pytest.approx(-5 * shape[axis - 1], abs=1e-3)
        assert -1e-3 < centres[-1] + half - 5 * shape[axis - 1] < 2 * half
    between = np.ix_(
        *(
            (fine.centres(axis) >= own[0]) & (fine.centres(axis) <= own[-1])
            for axis, own in enumerate(coarse.centres(k)[r:-r] for k, r in enumerate((2, 1, 1)))
        )
    )
    carried = on_lattice(slope(coarse), coarse, fine)
    np.testing.assert_allclose(carried[between], slope(fine)[between], atol=1e-2)


@pytest.mark.parametrize("known", [False, True])
def test_it_finds_a_block_and_a_hole_in_known_matter(monkeypatch, known):
    monkeypatch.setattr(schedule, "_LARGE", 1000)
    monkeypatch.setattr(schedule, "_SMALL", 1000)
    host = box("concrete", [200, 200, 120], known=known)
    scene = rig(host, box("air", [60] * 3, (-50, 0, 0)), box("Pb", [60] * 3, (50, 0, 0)), voxel=10)
    image = muonsight.image(muonsight.simulate(scene, hours=6), scene)["density"]
    means = [
        float(image.sel(x=slice(x - 20, x + 20), y=slice(y - 20, y + 20), z=slice(-20, 20)).mean())
        for x, y in ((50, 0), (0, 70), (-50, 0))
    ]
    assert means[:2] == pytest.approx([178, 8.65], rel=0.2)
    assert means[2] < 3
