from functools import cache

import numpy as np
import polars as pl
import pytest
from scenes import box, rig

import muonsight


@pytest.fixture(scope="session")
def block():
    """A rig that triggers above, around 200 mm of one material."""

    def make(material="unknown", density=None, source=None, **detector):
        own = {"density": density} if density else {}
        sample = box(material, [200, 200, 200], name="sample", **own)
        detector = {"trigger": "top"} | detector
        return rig(sample, size=(280, 280, 240), voxel=40, detector=detector, source=source or {})

    return make


@pytest.fixture(scope="session")
def scan(block):
    """Simulated hits of that rig, without momentum."""

    @cache
    def make(material, density=None, muons=60_000, through=None, electrons=0.0, efficiency=1.0):
        scene = block(material, density, {"electrons": electrons}, efficiency=efficiency)
        return muonsight.simulate(scene, muons=muons, seed=77, through=through).drop("p")

    return make


@pytest.fixture(scope="session")
def with_dead_time():
    """The lower planes all fail together in a share of the events."""

    def spoil(hits, share):
        dead = pl.Series(np.random.default_rng(3).random(len(hits)) < share)
        names = [f"{axis}{plane}" for axis in "xyz" for plane in (3, 4, 5)]
        return hits.with_columns(pl.when(~dead).then(pl.col(name)) for name in names)

    return spoil
