import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import DATA, box

import muonsight
from muonsight.forward.arrival import Arrival
from muonsight.forward.burdens import burdens_of, rates, strayed_burdens
from muonsight.forward.losses import Background, Count
from muonsight.physics.materials import material
from muonsight.physics.ranges import composition, lightness
from muonsight.rig.run import Run
from muonsight.scene.files import load_scene

GEANT4 = pl.read_csv(DATA / "geant4_lost.csv", comment_prefix="#").rows(named=True)


def every_track(scene, muons, **options):
    hits = muonsight.simulate(scene, muons=muons, seed=5, **options)
    return Run(hits, scene).with_one_sided().tracks()


def chances(scene, tracks, edges=()):
    scene = load_scene(scene)
    matter = np.array([rates(solid.matter) for solid in scene.objects])
    (burdens,) = strayed_burdens(tracks, scene.objects, matter, [np.ones(len(matter))])
    arrival = Arrival(scene, edges, (1.0,) * len(scene.sides[1]))
    return arrival.chances(tracks, burdens).sum(axis=0)


@pytest.mark.parametrize("case", GEANT4, ids=lambda case: f"{case['material']}-{case['width']}")
def test_as_many_muons_are_lost_as_in_geant4(case):
    heights = [float(height) for height in case["planes"].split()]
    planes = [*heights, *(-height for height in heights[::-1])]
    size = case["width"], case["width"], case["height"]
    scene = {
        "detector": {
            "planes": planes,
            "size": [case["plane_width"]] * 2,
            "resolution": 0,
            "trigger": "top",
        },
        "object": [box(case["material"], size, name="box", density=case["density"])],
    }
    expected = chances(scene, every_track(scene, 3000, through="box")).mean() * case["aimed"]
    assert expected == pytest.approx(case["lost"], abs=np.hypot(0.04 * expected, 2 * expected**0.5))


def test_a_measured_momentum_tells_which_muons_stop(block):
    tracks = every_track(block("Fe"), 10_000, through="sample")
    own = chances(block("Fe"), tracks, tuple(np.geomspace(50, 1e4, 100)))
    assert np.mean(~tracks.arrived[own > 0.95]) > 0.93
    assert np.mean(~tracks.arrived[own < 0.01]) < 0.002
    assert own.sum() == pytest.approx(np.sum(~tracks.arrived), rel=0.08)


@pytest.fixture(scope="module")
def few(block):
    return every_track(block("Fe"), 300)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(["water", "Al", "U"]), st.floats(0.01, 15), st.integers(1, 299))
def test_chances_rise_with_density_whatever_the_batch(block, few, name, density, cut):
    thin, dense = (chances(block(name, own), few) for own in (density, 1.5 * density))
    assert thin.min() >= 0 and dense.max() <= 1 + 1e-6
    assert dense.sum() > thin.sum()
    parts = [chances(block(name, density), part) for part in (few[:cut], few[cut:])]
    np.testing.assert_allclose(np.concatenate(parts), thin, rtol=1e-4)


def test_a_burden_is_the_chord_times_the_rates(block, few):
    slab = load_scene(block() | {"object": [box("Fe", [5000, 5000, 100])]}).objects
    secants = np.sqrt(1 + (few.lines[0, :, 1] ** 2).sum(axis=0))
    expected = np.outer([2 * 100, 2 * (300**3 - 200**3) / 3, 3 * 100], secants)
    np.testing.assert_allclose(burdens_of(few, slab, np.array([[2.0, 3.0]])), expected, rtol=1e-4)


@pytest.mark.parametrize("name", ["concrete", "glass", "Mg", "stainless-steel", "Sn", "W", "UO2"])
def test_braking_and_scattering_give_density_and_z(name):
    matter = material(name)
    z, grams = composition(np.array(lightness(matter)))
    assert z == pytest.approx(matter.effective_z, rel=0.08)
    assert grams * rates(matter)[0] == pytest.approx(matter.density, rel=0.04)


@pytest.mark.parametrize("mean", [4, 30, 80])
def test_pulls_of_true_counts_are_standard(mean):
    lost = np.random.default_rng(mean).binomial(4000, mean / 4000, 20_000)
    clean = Background(np.ones(1), np.zeros(1), np.zeros(1), 0)
    pulls = clean.pull(Count(4000, lost, mean, 0, 0, mean * (1 - mean / 4000)), 0.0)
    assert abs(pulls.mean()) < 0.25 and 0.88 < pulls.std() < 1.05
