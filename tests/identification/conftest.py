from pathlib import Path

import polars as pl
import pytest

import muonsight
from muonsight.papers.cmada.setup import paper_scene


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def geant4(data):
    """Geant4 hits of the paper's cube, by label."""
    table = pl.read_parquet(data / "geant4_cubes.parquet")
    return {label: hits.drop("label") for (label,), hits in table.group_by("label")}


@pytest.fixture(scope="session")
def cube():
    return paper_scene()


@pytest.fixture(scope="session")
def cube_model(cube):
    return muonsight.train(cube, "sample", candidates="Mg,Al,Ti,Fe,Pb", momentum_bins=5)


@pytest.fixture(scope="session")
def cube_hits():
    """Simulated hits through the paper's cube, from seeds that no model is trained on."""

    def make(material, muons, coat=None, seed=1000):
        scene = paper_scene(material, coat)
        seed += sum(material.encode())
        return muonsight.simulate(scene, muons=muons, seed=seed, through="sample")

    return make


@pytest.fixture(scope="session")
def as_dict():
    return lambda scene: scene.model_dump(by_alias=True, exclude_defaults=True)
