"""The likelihood against a slow one, and its derivatives against its own cost."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import box, rig, view_of
from scipy.stats import multivariate_normal

from muonsight import material, simulate
from muonsight.forward import mixture, voxels
from muonsight.forward.lattice import lattice_for
from muonsight.forward.likelihood import judge
from muonsight.forward.site import Site
from muonsight.forward.sums import SUM_FIELDS
from muonsight.imaging.data_term import DataTerm
from muonsight.physics.moments import even_moments, shape_of
from muonsight.physics.scattering import cross_section, typical_variance
from muonsight.physics.slowing import sinking, slowed
from muonsight.rig.run import Run
from muonsight.runtime.threads import Team

LAG = 9.0


@pytest.fixture(scope="module", params=["p", "none", "bins", "electrons and kinks"])
def fit(request):
    """Muons behind a known plate, and an image with light, heavy and porous matter in it."""
    edges = {"momentum_edges": [1000, 4000]} if request.param == "bins" else {}
    soft = request.param == "electrons and kinks"
    edges |= {"material": "glass"} if soft else {}
    plate = box("Fe", [500, 500, 10], (0, 0, 150), known=True)
    scene = rig(plate, box("Pb", [160, 160, 80]), detector=edges, source={"electrons": 0.5 * soft})
    hits = simulate(scene, muons=20_000)
    run = Run(hits.drop("p") if request.param == "none" or soft else hits, scene)
    lattice = lattice_for(run.scene.region)
    density = np.exp(np.random.default_rng(0).uniform(-1, 5.8, lattice.shape)).astype("f4")
    site = replace(Site.of_run(run), electrons=0.5 * soft, fading=0.2)
    site = replace(site, planes=1.5 * site.planes, floor=0.1, floor_height=-200)
    return replace(view_of(run), rig=site.rig), lattice, density / (8 if soft else 1)


def test_each_muons_slopes_are_those_of_its_cost(fit):
    view, lattice, density = fit
    every = np.arange(len(view.blocks))
    sums = voxels.forward(view.blocks, every, lattice, np.sqrt(density))
    slopes = judge(view.blocks, every, view.rig, LAG, sums)
    steps = {name: 0.01 * sums["zeroth"] * 50.0**n for n, name in enumerate(SUM_FIELDS[:4])}
    for name, step in (
        steps | {"loss": 0.01 * sums["loss"], "loss_first": 2 * sums["loss"], "lag": 0.5}
    ).items():
        costs = []
        for sign in (-1, 1):
            moved, lag = sums.copy(), LAG + sign * step if name == "lag" else LAG
            if name != "lag":
                moved[name] += sign * step
            costs.append(judge(view.blocks, every, view.rig, lag, moved)["cost"])
        rise, expected = (costs[1] - costs[0]) / 2, slopes[name] * step
        assert abs(rise - expected).mean() < 0.03 * abs(rise).mean(), name


def test_the_slope_in_the_noise_is_that_of_the_cost(fit):
    view, lattice, density = fit
    every = np.arange(len(view.blocks))
    sums = voxels.forward(view.blocks, every, lattice, np.sqrt(density / 100))
    less, middle, more = (
        judge(view.blocks, every, view.rig._replace(noise=np.exp(np.float32(step))), LAG, sums)
        for step in (-0.02, 0, 0.02)
    )
    rise = (more["cost"] - less["cost"]) / 0.04
    assert abs(rise - middle["noise"]).mean() < 0.03 * abs(rise).mean()


@pytest.mark.parametrize("direction", ["denser", "higher", "random"])
def test_an_images_gradient_is_the_slope_of_its_cost(fit, direction):
    view, lattice, density = fit
    every, layers = np.arange(len(view.blocks)), len(density)
    change = 0.02 * density * {
        "denser": 1,
        "higher": np.linspace(-1, 1, layers, dtype="f4")[:, None, None],
        "random": np.random.default_rng(1).choice(np.float32([-1, 1]), density.shape),
    }[direction]  # fmt: skip
    before = view.blocks.copy()
    with Team() as team:
        data = DataTerm(view, lattice, team)
        slope = (data.full_gradient(every, np.sqrt(density), LAG) * change).sum(dtype=float)
        less, more = (
            data.judge(every, np.sqrt(density + sign * change), LAG)[0]["cost"].sum(dtype=float)
            for sign in (-1, 1)
        )
    assert slope == pytest.approx((more - less) / 2, rel=0.01, abs=0.5)
    assert view.blocks.tobytes() == before.tobytes()


@pytest.mark.parametrize("seed", range(8))
def test_a_node_is_a_gaussian_in_both_projections(seed):
    random = np.random.default_rng(seed)
    matter = even_moments(0.05, *np.sort(random.uniform(-100, 100, 2))[::-1])
    noise, scale = random.uniform(0, 2e-3) ** 2 * np.array([1, 20, 9e4]), 2e-5

    def covariance(s):
        return (noise + s * np.array(matter))[[0, 1, 1, 2]].reshape(2, 2)

    pairs = random.multivariate_normal([0, 0], covariance(scale), 2)
    seen = tuple((pairs.T @ pairs).ravel()[[0, 1, 3]])

    def slow(s):
        return multivariate_normal(cov=covariance(s), allow_singular=True).logpdf(pairs).sum()

    unit, terms = mixture.polynomials(matter, tuple(noise), seen)
    density, slope, *_ = mixture.gaussian(np.float32(scale), terms)
    assert np.log(density / unit / (2 * np.pi) ** 2) == pytest.approx(slow(scale), abs=1e-3)
    assert slope == pytest.approx((slow(1.001 * scale) - slow(0.999 * scale)) / 2e-3, abs=2e-3)


@pytest.mark.parametrize("lump", [None, 100, -100])
def test_a_slowing_muon_scatters_as_the_sum_of_thin_slices(lump):
    """Concrete, with iron in it."""
    t = np.arange(249.5, -250, -1)
    in_lump = abs(t - lump) < 50 if lump else 0 * t
    power, loss = np.where(in_lump, 0.06, 0.009), np.where(in_lump, 1.4, 0.5)
    p_beta = 1500 - np.cumsum(loss)
    exact = shape_of([(power * t**n / p_beta**2).sum() * 1500 * p_beta[-1] for n in range(3)])
    moments = [(power * t**n).sum() for n in range(4)]
    sink = sinking(np.log(1500 / p_beta[-1]))[0]
    found = slowed(shape_of(moments), moments[3], np.average(t, weights=loss), sink)
    unslowed = slowed(shape_of(moments), moments[3], np.average(t, weights=loss), 0.0)[1]
    sunk = exact[1] - shape_of(moments)[1]
    assert found[1] - unslowed == pytest.approx(sunk, abs=2.5)  # of 20 mm
    # The slices leave out that the thinner of two sheets has a smaller logarithm.
    skewness = (
        np.average((t - np.average(t, weights=power)) ** 3, weights=power)
        / shape_of(moments)[2] ** 1.5
    )
    thinning = (4 / (4 + skewness**2)) ** (2 * 0.038)
    assert found[::2] == pytest.approx((exact[0], exact[2] * thinning), rel=0.04)


@pytest.mark.parametrize(("name", "length"), [("air", 300), ("water", 0.5), ("U", 0.01)])
def test_the_typical_variance_is_that_of_single_scatters_added_up(name, length):
    random, scatters = np.random.default_rng(0), cross_section(material(name))
    kicks2 = 2.0 ** np.linspace(-24, 23, 3000)
    above = scatters.rate_above(kicks2)
    counts = random.poisson(above[0] * length, 4000)
    drawn = np.interp(-random.uniform(0, above[0], counts.sum()), -above, kicks2)
    kicks = np.sqrt(drawn) * np.exp(2j * np.pi * random.random(len(drawn)))
    total2 = abs(np.add.reduceat(kicks, np.cumsum(counts) - counts)) ** 2
    # For a Gaussian of variance v in each projection, the mean of ln|kick|² is ln(2v) − γ.
    expected = np.exp(np.log(total2).mean() + np.euler_gamma) / 2
    assert typical_variance(material(name), np.array([length])) == pytest.approx(expected, rel=0.06)
