"""The cost of a model of solids, and its gradient."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import box, rig, view_of

from muonsight import simulate
from muonsight.forward.placed import PlacedView
from muonsight.forward.routes import curve_routes
from muonsight.forward.shifts import CENTRAL, PENTAGON
from muonsight.geometry.poses import axes_of
from muonsight.objects import pools
from muonsight.objects.coordinates import Coordinates
from muonsight.objects.parts import Model, Part
from muonsight.objects.sample import Sample
from muonsight.objects.samples import Samples
from muonsight.rig.run import Run
from muonsight.runtime.threads import Team


def part(shape, center, half, density, rotation=(0, 0, 0), **more):
    return Part(
        shape, np.array(center, float), axes_of(rotation), np.array(half, float), density, **more
    )


MODEL = Model(
    (
        part(
            "box", (0, 0, 0), (110, 100, 80), 40, (4, 7, 20), level=False, walls=(9, 12, 15), fill=6
        ),
        part("cylinder", (30, 10, 5), (30, 30, 50), 150, (50, 20, 0), level=False, body=0),
        part("sphere", (-20, -10, 0), (35, 35, 35), 150, body=0),
    ),
    lag=5,
    noise=1.2,
    haze=(0.5, 5, 5, 0.7, 2),
)


@pytest.fixture(scope="module")
def sample():
    scene = rig(box("Fe", [160, 160, 100]), resolution=1.5)
    view = view_of(Run(simulate(scene, muons=30_000).drop("p"), scene))
    with Team() as team:
        muons = Sample(
            view.blocks, curve_routes(view.blocks), view.count, view.rig, (250, -250), team
        )
        yield replace(muons.rerouted(MODEL), shifts=PENTAGON)


def test_the_gradient_is_that_of_the_cost_in_every_number(sample):
    free = Coordinates.of(MODEL, MODEL.parts, doubt=0.05, whole=True)
    assert len(free) == 14 + 9 + 4 + 7
    before = sample.blocks.tobytes(), sample.routes.tobytes()
    steps = np.diag(0.01 * free.strides(MODEL))
    here = sample.costs(MODEL)
    less, more, near = (
        np.array([sample.costs(free.moved(MODEL, side * step)) for step in steps])
        for side in (-1, 1, 0.25)
    )
    # A muon that crosses an edge within a step has no one slope.
    bends = np.maximum(abs(less + more - 2 * here), abs(8 * (near - here) - (more - less)) / 2)
    smooth = (bends < 0.1 * abs(more - less) + 3e-4).all(axis=0)[: sample.count]
    assert smooth.mean() > 0.7
    numbers = np.flatnonzero(smooth)
    verdict = Samples((sample.picked(numbers),)).verdict(MODEL, free, inform=True)
    rises, noise = (more - less)[:, numbers] / 2, np.diag(verdict.information) ** 0.5 @ steps
    assert (
        abs(verdict.gradient @ steps - rises.sum(axis=1))
        < 0.03 * abs(rises.sum(axis=1)) + 0.1 * noise
    ).all()
    assert noise == pytest.approx(np.linalg.norm(rises, axis=1), rel=0.03)
    priors = [
        (free.prior(free.moved(MODEL, step))[0] - free.prior(free.moved(MODEL, -step))[0]) / 2
        for step in steps
    ]
    assert free.prior(MODEL)[1] @ steps == pytest.approx(priors, rel=1e-3, abs=1e-9)
    assert (sample.blocks.tobytes(), sample.routes.tobytes()) == before


def test_threads_change_no_digit(sample):
    free, verdicts = Coordinates.of(MODEL, MODEL.parts, doubt=0.05), []
    for size in (1, 3):
        with Team(size) as team:
            verdicts.append(
                Samples((replace(sample, team=team),)).verdict(MODEL, free, inform=True)
            )
    for one, other in zip(*verdicts, strict=True):
        np.testing.assert_array_equal(one, other)


def test_passing_over_the_muons_that_miss_the_free_parts_changes_nothing(sample):
    sphere = MODEL.parts[2]
    groups = Samples(tuple(sample.grouped(MODEL, PENTAGON, [sphere])))
    free = Coordinates.of(MODEL, [sphere], doubt=0.05)
    calm = groups.views[0]
    traced = calm.sums(MODEL, calm.solids_of(MODEL), slice(None), only=[3])[1]
    assert 0 < len(traced.chosen) < len(calm.blocks) / 2
    for step in np.random.default_rng(0).normal(size=(3, len(free))) * free.strides(MODEL):
        moved = free.moved(MODEL, step)
        verdict = groups.verdict(moved, free)
        np.testing.assert_allclose(verdict.costs, groups.costs(moved), atol=1e-4)
        whole = groups.verdict(moved, Coordinates.of(moved, moved.parts[2:], 0.05, whole=True))
        assert verdict.gradient == pytest.approx(whole.gradient[: len(free)], rel=1e-3, abs=1e-3)


def test_only_grazing_muons_need_shifts(sample):
    calm, grazing = sample.grouped(MODEL, PENTAGON)
    assert calm.count + grazing.count == sample.count
    assert calm.count > grazing.count

    def change(group):
        shifted, central = (
            replace(group, shifts=each).costs(MODEL) for each in (PENTAGON, CENTRAL)
        )
        return abs(shifted - central)[: group.count].mean()

    assert change(calm) < min(0.003, change(grazing) / 20)


def test_picks_have_the_size_asked_for_and_come_from_all_over_the_run(monkeypatch):
    monkeypatch.setattr(pools, "_CENSUS", 10_000)
    scene = rig()
    placed = PlacedView.of(Run(simulate(scene, muons=100_000), scene))
    muons = pools.Pools((pools.Pool.of(placed, False, Team(1)),))
    every, cube = placed.view.blocks, part("box", (40, 0, 0), (60, 60, 1), 50)
    aimed = (abs(every["x"] - 40) < 60) & (abs(every["y"]) < 60)
    assert muons.passing(cube) == pytest.approx(aimed.sum(), rel=0.12)

    def picked(count):
        found = muons.picked([pools.Want(count, cube)], Model(()), CENTRAL).main
        return found.blocks["seen_0"].ravel()[: found.count]

    few, more = picked(500), picked(2500)
    assert (len(few), len(more)) == pytest.approx((500, 2500), rel=0.15)
    assert np.isin(few, more).all()
    assert np.isin(every["seen_0"][aimed], picked(1e9)).all()
    blocks = np.nonzero(np.isin(every["seen_0"], more) & aimed)[0]
    assert np.histogram(blocks, 4, (0, len(every)))[0] == pytest.approx(len(more) / 4, rel=0.25)
