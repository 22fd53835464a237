from functools import cache

import numpy as np
import pytest

import muonsight


@pytest.fixture(scope="session")
def cosmic():
    """Simulated hits as (plane, x y z, muon), for a scene with or without a slab of iron."""

    @cache
    def simulate(planes, resolution=0.1, slab=0, muons=20000, thickness=5, material="Ar"):
        detector = {"planes": planes, "size": [600, 600], "resolution": resolution}
        iron = {"shape": "box", "material": "Fe", "center": [0, 0, 0], "size": [900, 900, slab]}
        detector |= {"thickness": thickness, "material": material}
        hits = muonsight.simulate(
            {"detector": detector, "object": [iron] * bool(slab)}, muons=muons
        )
        return np.array([[hits[f"{a}{p}"] for a in "xyz"] for p in range(len(planes))], float)

    return lambda planes, **options: simulate(tuple(planes), **options).copy()
