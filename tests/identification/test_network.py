"""The CMADA paper's network, its losses and its two adaptations."""

import math

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist, pdist

import muonsight
from muonsight import InputError
from muonsight.rig.run import Run

torch = pytest.importorskip("torch")

from muonsight.identification.network import inputs, layers, losses  # noqa: E402

NAMES = ("Mg", "Al", "Fe")


@pytest.fixture(scope="module")
def network(cube, cube_hits):
    hits = {name: cube_hits(name, 40_000) for name in NAMES}
    return muonsight.train(cube, "sample", hits=hits, momentum_bins=5, method="network", scan=200)


@pytest.fixture(scope="module")
def coated(cube_hits):
    """Under titanium, Mg scatters more than bare Al does."""
    return {name: cube_hits(name, 24_000, "Ti", seed=2000) for name in NAMES}


def accuracy(model, hits, scene, **options):
    return np.mean(
        [
            verdict.material == name
            for name, table in hits.items()
            for verdict in muonsight.identify(table, scene, model=model, scan=200, **options)
        ]
    )


def test_it_names_geant4_cubes_in_both_modes(network, cube, geant4):
    hits = {name: geant4[name] for name in ("Al", "Fe")}
    assert accuracy(network, hits, cube) > 0.9
    assert accuracy(network, hits, cube, review=True) == 1


def test_few_muons_give_wide_probabilities(network, cube, geant4):
    verdicts = muonsight.identify(geant4["Al"][:100], cube, model=network, scan=1)
    assert np.median([max(verdict.probabilities.values()) for verdict in verdicts]) < 0.6


# Over eight seeds, `cmada` gave 0.900 ± 0.017 and `dann` 0.933 ± 0.015. The bounds are 3σ below.
@pytest.mark.parametrize(("method", "least"), [("cmada", 0.85), ("dann", 0.88)])
def test_adaptation_recovers_from_a_coat(network, cube, coated, method, least, tmp_path):
    pool = pl.concat([hits[:12_000] for hits in coated.values()])
    test = {name: hits[12_000:] for name, hits in coated.items()}
    adapted = muonsight.adapt(network, pool, cube, scan=200, method=method, output=tmp_path / "m")
    assert accuracy(network, test, cube) < 0.7
    assert accuracy(adapted, test, cube) > least
    assert accuracy(tmp_path / "m", test, cube) == accuracy(adapted, test, cube)
    before, after = network.classifier.state_dict(), adapted.classifier.state_dict()
    assert all(torch.equal(before[name], after[name]) for name in before)


@pytest.mark.parametrize("method", ["cmada", "dann"])
def test_adapting_to_no_coat_does_no_harm(network, cube, cube_hits, method):
    bare = {name: cube_hits(name, 24_000, seed=4000) for name in NAMES}
    pool = pl.concat([hits[:12_000] for hits in bare.values()])
    test = {name: hits[12_000:] for name, hits in bare.items()}
    adapted = muonsight.adapt(network, pool, cube, scan=200, method=method)
    assert accuracy(adapted, test, cube) > accuracy(network, test, cube) - 0.03


def test_the_scaled_angle_uses_the_median_momentum_of_its_bin(network, cube, cube_hits):
    hits = cube_hits("Al", 20_000, seed=3000)
    rows, scaled = network.measure(Run(hits, cube).tracks())
    points = hits[rows].select(f"{axis}{plane}" for plane in range(4) for axis in "xyz")
    a, b, c, d = points.to_numpy().astype(float).reshape(-1, 4, 3).transpose(1, 0, 2)
    angles = np.arctan2(np.linalg.norm(np.cross(b - a, d - c), axis=1), ((b - a) * (d - c)).sum(1))
    momenta = hits["p"].to_numpy()[rows]
    bins = np.digitize(momenta, network.momentum.edges)
    for number in range(5):
        own = bins == number
        assert np.median(scaled[own] / angles[own]) == pytest.approx(
            np.median(momenta[own]) / 3000, rel=0.05
        )


def test_a_vector_is_the_sorted_scan_or_its_quantiles():
    assert inputs.as_vector(np.array([3.0, 1, 2]), 3).tolist() == [1, 2, 3]
    assert inputs.as_vector(np.array([4.0, 1, 2, 7]), 2).tolist() == [1.5, 5.5]


@pytest.mark.parametrize("far", [0, 30])
def test_mmd_matches_its_definition(far):
    """Far outliers lie where even the widest kernel has died away."""
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(256, 6)), rng.normal(0.5, 1, (200, 6))
    target[:20] += far
    both = np.r_[source, target]
    sigma2 = np.median(pdist(both, "sqeuclidean")) / 4

    def mean_kernel(a, b):
        squares = cdist(a, b, "sqeuclidean")
        return sum(np.exp(-squares / (2 * sigma2 * 2.0**k)).mean() for k in range(-2, 3))

    slow = (
        mean_kernel(source, source) + mean_kernel(target, target) - 2 * mean_kernel(source, target)
    )
    clouds = layers.tensor(source), layers.tensor(target)
    fast = losses.mmd(losses.kernel_variance(*clouds), *clouds)
    assert float(fast) == pytest.approx(slow, rel=2e-4)


def test_the_information_score_prefers_confident_and_diverse_answers():
    assert losses.information_score(50 * torch.eye(9)) == pytest.approx(-math.log(9), abs=1e-5)
    assert losses.information_score(torch.zeros(9, 9)) == pytest.approx(0, abs=1e-5)
    assert losses.information_score(50 * torch.eye(9)[[0] * 9]) == pytest.approx(0, abs=1e-5)


def test_the_reversed_gradient_makes_the_target_look_like_the_source():
    target = torch.zeros(1, 1, requires_grad=True)
    losses.adversarial(torch.nn.Identity(), torch.zeros(1, 1), target).backward()
    assert float(target.grad) == pytest.approx(0.25)  # descending lowers the logit of "target"


def test_mistakes_are_named(network, cube, geant4):
    with pytest.raises(InputError, match="10 scans of 500"):
        muonsight.train(cube, "sample", hits=geant4, method="network")
    with pytest.raises(InputError, match="two or more"):
        muonsight.train(cube, "sample", candidates="Fe", method="network")
    with pytest.raises(InputError, match="--method likelihood"):
        muonsight.adapt(network, geant4["Fe"], cube, method="shield")
    with pytest.raises(InputError, match="the hits have 2"):
        muonsight.adapt(network, geant4["Fe"][:400], cube)
    with pytest.raises(InputError, match="needs a likelihood model"):
        muonsight.identify(geant4["Fe"], cube, model=network, confidence=0.9)
