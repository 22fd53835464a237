"""`plan`, against closed forms and against scans made one by one."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import muonsight
from muonsight.cli import main
from muonsight.report.plans import duration
from muonsight.scene.files import save_scene
from muonsight.workflows import planning_trials as trials
from muonsight.workflows.planning_designs import designs

DETECTOR = {"planes": [375, 175, -175, -375], "size": [300, 300], "resolution": 0.2}


def cube(material, side=100, name="sample", **more):
    box = {"name": name, "shape": "box", "center": [0, 0, 0], "size": [side] * 3}
    return box | {"material": material, **more}


def scene_of(*objects):
    return muonsight.load_scene({"detector": DETECTOR, "object": objects})


def test_gaussian_evidence_gives_the_closed_form_time_and_roc():
    """Each muon draws from N(±s/2, 1), so n muons err with probability Φ(−s√n / 2)."""
    separation, muons, hours = 0.2, 50_000, 100.0
    noise = np.random.default_rng(0).permutation(norm.ppf((np.arange(muons) + 0.5) / muons))
    means = np.array([[0.5], [-0.5]]) * separation
    evidence = [-0.5 * (noise + mean - means) ** 2 for mean in means]
    scans = dict(trials.doubling_scans(trials.Sample(hours, evidence), seed=0))
    accuracies = np.array([trials.accuracy(each, [0, 1]) for each in scans.values()])
    for error_rate in (0.2, 0.05, 0.01):
        expected = (2 * norm.isf(error_rate) / separation) ** 2 / muons * hours
        found = trials.hours_to_reach(1 - error_rate, np.array(list(scans)), accuracies)
        assert found == pytest.approx(expected, rel=0.05)
    exposure = list(scans)[8]
    shift = separation * np.sqrt(exposure / hours * muons)
    expected = norm.sf(norm.isf(trials.FALSE_ALARMS) - shift)
    np.testing.assert_allclose(trials.detection_rates(scans[exposure], 1), expected, atol=0.04)


def test_when_one_muon_decides_only_empty_scans_are_wrong():
    sure = [np.tile(logs, (20_000, 1)).T for logs in ([0.0, -9.0], [-9.0, 0.0])]
    for hours, scans in list(trials.doubling_scans(trials.Sample(20_000, sure), seed=0))[:3]:
        empty = np.exp(-hours)
        assert trials.accuracy(scans, [0, 1]) == pytest.approx(1 - empty / 2, abs=0.01)
        # Calling a share of the empty scans finds the object in the same share of its own.
        expected = np.minimum(1 - empty + trials.FALSE_ALARMS, 1)
        np.testing.assert_allclose(trials.detection_rates(scans, 1), expected, atol=0.02)


def test_identify_errs_as_often_as_planned_on_whole_scans_of_that_length():
    block = cube("concrete", 200, name="block", known=True)
    scenes = {name: scene_of(block, cube(name, 60)) for name in ("Pb", "concrete")}
    planned = muonsight.plan(scenes["Pb"], "sample", error_rate=0.1, muons=40_000)
    hours, wrong = planned.times.filter(question="detected")["hours"].item(), []
    model = muonsight.train(scenes["Pb"], "sample", candidates=scenes, momentum_bins=0)
    for name, scene in scenes.items():
        hits = muonsight.simulate(scene, hours=1500 * hours, seed=77)
        verdicts = muonsight.identify(hits, scene, model=model, scan=round(len(hits) / 1500))
        wrong += [verdict.closest != name for verdict in verdicts]
    assert np.mean(wrong) == pytest.approx(0.1, abs=0.02)


def test_the_command_ranks_designs_and_flags_materials_that_are_too_alike(tmp_path, capsys):
    save_scene(scene_of(cube("Fe", name="a $x^$ b")), tmp_path / "scene.toml")
    request = ["plan", str(tmp_path / "scene.toml"), "--object", "a $x^$ b", "--muons", "20000"]
    request += ["--candidates", "Fe,steel,Pb", "--momentum-bins", "0,exact"]
    assert main([*request, "-o", str(tmp_path / "plan")]) == 0
    times = pl.read_csv(tmp_path / "plan" / "times.csv")
    without, with_momentum = times.filter(question="told from Pb")["hours"]
    assert without > 2 * with_momentum
    assert duration(without) in capsys.readouterr().out
    assert times.filter(question="told from steel")["remark"].to_list() == ["too alike"] * 2
    assert (tmp_path / "plan" / "plan.png").read_bytes().startswith(b"\x89PNG")


def test_spacing_keeps_the_inner_planes_and_the_planes_order():
    scene = muonsight.load_scene({"detector": DETECTOR | {"planes": [-200, 500, 200, -230, 210]}})
    (design,) = designs(scene, [0.5], [40], [3], [])
    assert design.scene.detector.planes == (-200, 280, 200, -240, 240)
    assert design.name == "0.5 mm resolution, planes 40 mm apart, 3 momentum bins"


@pytest.mark.parametrize(
    ("material", "request_", "cure"),
    [
        ("unknown", {}, "Give it the material"),
        ("air", {}, "as is what surrounds it"),
        ("Pb", {"error_rate": 5}, "error rate must be from"),
        ("Pb", {"candidates": "Fe,leed"}, "Did you mean 'lead'"),
        ("Pb", {"spacings": [0]}, "above 0 mm"),
        ("Pb", {"resolutions": [-1]}, "`resolution`"),
        ("Pb", {"momentum_bins": ["all"]}, "a number or 'exact'"),
        ("Pb", {"resolutions": range(25)}, "Give fewer"),
    ],
)
def test_mistakes_are_explained(material, request_, cure):
    with pytest.raises(muonsight.InputError, match=cure):
        muonsight.plan(scene_of(cube(material)), "sample", **request_)


def test_durations_use_the_largest_unit_that_fits():
    hours = [0.5 / 3600, 1 / 60, 0.5, 2.66, 24 * 1234]
    assert list(map(duration, hours)) == ["0.5 s", "1 min", "30 min", "2.7 h", "1,234 d"]
