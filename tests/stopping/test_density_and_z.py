"""Aluminium and iron wool have one radiation length, but aluminium stops twice as many muons."""

import numpy as np
import pytest

import muonsight

WOOL = "Fe@1.555"
TWINS = {"Al": ("Al",), WOOL: ("Fe", 1.555)}


@pytest.fixture(scope="module")
def twins(block):
    return muonsight.train(block(), "sample", candidates=list(TWINS), momentum_bins=0)


@pytest.mark.parametrize("name", TWINS)
def test_identify_tells_the_twins_apart(block, scan, twins, name):
    hits = scan(*TWINS[name], muons=80_000, through="sample")
    verdicts = muonsight.identify(hits, block(), model=twins, scan=4000)
    assert np.mean([verdict.material == name for verdict in verdicts]) >= 0.9
    assert sum(verdict.lost for verdict in verdicts) == pytest.approx(
        hits["x3"].is_nan().sum(), 0.03
    )
    blind = muonsight.identify(hits, block(trigger="all"), model=twins, scan=4000)
    assert blind[0].lost is None
    doubts = [sum(1 - verdict.probabilities[name] for verdict in own) for own in (verdicts, blind)]
    assert doubts[0] < doubts[1] / 2


@pytest.mark.parametrize("fault", ["efficiency", "dead time"])
def test_planes_that_fail_do_not_make_wool_dense(block, scan, twins, with_dead_time, fault):
    hits = scan("Fe", 1.555, muons=200_000, efficiency=0.8 if fault == "efficiency" else 1.0)
    hits = with_dead_time(hits, 0.01) if fault == "dead time" else hits
    (verdict,) = muonsight.identify(hits, block(), model=twins)
    assert verdict.probabilities[WOOL] > 0.95 and abs(verdict.lost_misfit) < 3


def test_a_few_electrons_do_not_make_wool_dense(block, scan, twins):
    (verdict,) = muonsight.identify(
        scan("Fe", 1.555, 200_000, electrons=0.012), block(), model=twins
    )
    assert verdict.probabilities[WOOL] > 0.4


def test_a_candidate_that_would_stop_more_does_not_fit(block, scan):
    hits = scan("Fe", 1.555, muons=80_000, through="sample")
    (verdict,) = muonsight.identify(hits, block(), "sample", candidates=["Al@2.9"])
    assert verdict.material == "unknown" and verdict.lost_misfit < -4 and abs(verdict.misfit) < 3


def test_hits_that_were_cut_are_not_read_as_light_matter(block, scan, twins):
    hits = scan("Al", muons=80_000, through="sample").drop_nans()
    (verdict,) = muonsight.identify(hits, block(), model=twins)
    assert verdict.lost is None and verdict.fits


def test_analyze_measures_density_and_z(block, scan):
    name, density, z = WOOL, 1.555, 26
    found = muonsight.analyze(scan(*TWINS[name], muons=200_000), block(), candidates=list(TWINS))
    (sample,) = found.objects
    assert abs(sample["density"] - density) < 2.5 * sample["density_error"] < 0.5 * density
    assert abs(sample["effective_z"] - z) < 2.5 * sample["effective_z_error"] < 0.7 * z
    assert sample["claim"] == name
    assert sample["mass"] == pytest.approx(8 * density, rel=0.12)
    assert found.found.objects[0].matter.density == pytest.approx(density, rel=0.25)


def test_the_open_skys_electrons_leave_the_density_unmeasured(block, scan):
    found = muonsight.analyze(scan("Al", electrons=0.35), block())
    assert found.objects[0]["density"] is None and found.objects[0]["muons_lost"] > 500
    assert "they die in matter too" in str(found)


def test_poses_share_one_count(block):
    poses, scene = [(0, 0, 0), (0, 0, 45, 30, 0, 0)], block("Fe")
    scans = [muonsight.simulate(scene, muons=15_000, seed=k, pose=poses[k]) for k in range(2)]
    (sample,) = muonsight.analyze(scans, block(), poses=poses).objects
    assert abs(sample["density"] - 7.874) < 2.5 * sample["density_error"] < 2.5
    (alone,) = muonsight.analyze(scans[0], block()).objects
    assert sample["muons_lost"] > 1.6 * alone["muons_lost"]


def test_a_poorly_measured_momentum_does_not_favour_the_lighter_twin(block):
    hits = muonsight.simulate(block("Al", momentum_resolution=0.3), muons=100_000, seed=9)
    scene = block(momentum_resolution=0.3)
    (verdict,) = muonsight.identify(hits, scene, "sample", candidates=list(TWINS))
    assert verdict.probabilities["Al"] > 0.95
