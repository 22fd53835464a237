"""`identify` with the likelihood method: right answers, honest probabilities, and scans."""

import json

import numpy as np
import polars as pl
import pytest
import tomli_w
from scenes import box, rig

import muonsight
from muonsight import InputError
from muonsight.cli import main
from muonsight.rig.run import Run


def names(verdicts):
    return [verdict.material for verdict in verdicts]


@pytest.mark.parametrize(("name", "group"), [("Al", "low"), ("Fe", "medium"), ("Pb", "high")])
def test_a_model_from_the_scene_alone_names_geant4_cubes(cube, cube_model, geant4, name, group):
    verdicts = muonsight.identify(geant4[name], cube, model=cube_model, scan=300)
    assert names(verdicts) == [name] * 5
    assert {verdict.group for verdict in verdicts} == {group}
    assert sum(verdicts[0].probabilities.values()) == pytest.approx(1)


def test_lead_is_lead_in_hits_without_lateral_displacement(cube, data, geant4):
    model = muonsight.train(cube, "sample", candidates="Ag,Pb,W", momentum_bins=0)
    hits = data / "geant4_lagging_lead.parquet"
    assert names(muonsight.identify(hits, cube, model=model, scan=1000)) == ["Pb"] * 2
    assert model.log_likelihoods(hits)[1].sum(axis=1).argmax() == 1
    assert model.suited_to(Run(geant4["Pb"], cube)).lag == 0


def test_a_material_that_is_no_candidate_is_unknown(cube, cube_model, geant4, cube_hits):
    (light,) = muonsight.identify(geant4["water"], cube, model=cube_model)
    assert (light.material, light.fits, light.closest) == ("unknown", False, "Mg")
    (heavy,) = muonsight.identify(cube_hits("U", 1000), cube, model=cube_model)
    assert (heavy.material, heavy.closest) == ("unknown", "Pb")
    assert light.misfit < 0 < heavy.misfit


def test_a_very_long_scan_still_fits(cube, cube_model, cube_hits):
    assert names(muonsight.identify(cube_hits("Fe", 400_000), cube, model=cube_model)) == ["Fe"]


def test_one_muon_gives_wide_probabilities(cube, cube_model, geant4):
    verdicts = muonsight.identify(geant4["Al"][:200], cube, model=cube_model, scan=1)
    assert np.median([max(verdict.probabilities.values()) for verdict in verdicts]) < 0.5


@pytest.mark.parametrize("bins", [0, None])
def test_probabilities_are_honest_for_a_tilted_rod_in_a_blurred_rig_with_a_known_lid(bins):
    """Most muons miss the rod or clip it, and the lid covers only half of it."""

    def scene(material):
        lid = {"shape": "box", "material": "Fe", "center": [60, 0, 110], "size": [120, 200, 20]}
        rod = {"shape": "cylinder", "radius": 40, "height": 160, "rotation": [60, 0, 20]}
        return {
            "detector": {"planes": [400, 300, 200, -200, -300, -400], "size": [250, 250]}
            | {"resolution": 0.3, "material": "polyethylene", "efficiency": 0.95},
            "source": {"kind": "ecomug", "momentum_scale": 0.8, "momentum_scale_error": 0},
            "object": [
                lid | {"known": True},
                rod | {"name": "rod", "material": material, "center": [10, 0, -20]},
            ],
        }

    candidates = ["Ti", "Cr", "Cu"]
    model = muonsight.train(scene("unknown"), "rod", candidates=candidates, momentum_bins=bins)
    stated, right = [], []
    for seed, name in enumerate(candidates, 50):
        hits = muonsight.simulate(scene(name), muons=80_000, seed=seed)
        verdicts = muonsight.identify(hits, scene("unknown"), model=model, scan=100)
        stated += [max(verdict.probabilities.values()) for verdict in verdicts]
        right += [verdict.material == name for verdict in verdicts]
        assert names(muonsight.identify(hits, scene("unknown"), model=model)) == [name]
    assert np.mean(right) == pytest.approx(np.mean(stated), abs=0.03)
    assert np.mean(right) > 0.5


def test_the_scene_gives_away_no_material(cube, cube_model, geant4, as_dict):
    telling = as_dict(cube)
    coat = {"shape": "box", "material": "U", "center": [0, 0, 0], "size": [150] * 3}
    telling["object"] = [coat, telling["object"][0] | {"material": "W", "known": True}]
    options = {"candidates": "Al,Fe", "momentum_bins": 0, "scan": 10}
    assert muonsight.identify(geant4["Fe"], telling, "sample", **options) == muonsight.identify(
        geant4["Fe"], cube, "sample", **options
    )


def test_bins_hide_the_momentum_within_them(cube, cube_model, geant4, as_dict):
    edges, hits = cube_model.momentum.edges, geant4["Fe"]
    scene = as_dict(cube)
    scene["detector"]["momentum_edges"] = edges
    binned = hits.drop("p").with_columns(momentum_bin=np.digitize(hits["p"], edges))
    assert muonsight.identify(binned, scene, model=cube_model, scan=10) == muonsight.identify(
        hits, cube, model=cube_model, scan=10
    )
    assert names(muonsight.identify(binned, scene, "sample", candidates="Cr,Fe,Cu")) == ["Fe"]


def test_bins_are_equally_likely(cube_model, cube_hits):
    bins = np.digitize(cube_hits("air", 20_000)["p"], cube_model.momentum.edges)
    assert np.bincount(bins) / len(bins) == pytest.approx(0.2, abs=0.035)


def test_scans_count_input_rows_across_batches_and_dropped_rows(cube, cube_model, cube_hits):
    hits = cube_hits("Fe", 300_500)
    row = pl.int_range(pl.len())
    spoilt = row.is_between(70_000, 139_999) | (row >= 210_000)
    hits = hits.with_columns(x0=pl.when(~spoilt).then("x0"))
    verdicts = muonsight.identify(hits, cube, model=cube_model, scan=70_000)
    assert [verdict.first_row for verdict in verdicts] == [0, 70_000, 140_000, 210_000]
    assert names(verdicts) == ["Fe", "unknown", "Fe", "unknown"]
    assert [round(verdict.muons, -2) for verdict in verdicts] == [70_000, 0, 70_000, 0]
    assert set(verdicts[1].probabilities.values()) == {0.2}


def test_a_review_weighs_both_scans(cube, cube_model, geant4):
    pairs = muonsight.identify(geant4["Al"], cube, model=cube_model, scan=20, review=True)
    doubles = muonsight.identify(geant4["Al"], cube, model=cube_model, scan=40)
    assert len(pairs) == 37
    for pair, double in zip(pairs, doubles, strict=True):
        assert pair.probabilities == pytest.approx(double.probabilities)


def test_a_scan_stops_at_the_first_row_that_is_sure(cube, cube_model, geant4):
    hits = geant4["Al"]
    (verdict,) = muonsight.identify(hits, cube, model=cube_model, confidence=0.999)
    row = verdict.stopped_at_row
    (before,), (then,) = (
        muonsight.identify(hits[:rows], cube, model=cube_model) for rows in (row, row + 1)
    )
    assert before.probabilities["Al"] < 0.999 <= then.probabilities["Al"]
    assert verdict.probabilities == pytest.approx(then.probabilities)


def test_likelihood_ratios_average_to_one(cube, cube_model, cube_hits):
    """True of any two normalised densities, under the one in the denominator."""
    _, logs = cube_model.log_likelihoods(Run(cube_hits("Al", 50_000), cube).tracks())
    assert np.exp(logs[0] - logs[1]).mean() == pytest.approx(1, abs=0.01)


def test_labelled_hits_overrule_the_simulator(cube, cube_hits, caplog):
    labelled = {"Fe": cube_hits("Ag", 5000), "ore 7": cube_hits("Zr", 5000)}
    model = muonsight.train(cube, "sample", hits=labelled, momentum_bins=3)
    assert "check the label" in caplog.text
    for label, material in (("Fe", "Ag"), ("ore 7", "Zr")):
        hits = cube_hits(material, 3000, seed=5)
        assert names(muonsight.identify(hits, cube, model=model, scan=500)) == [label] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either candidates"),
        ({"candidates": "Fe,Irn"}, "unknown material 'Irn'"),
        ({"candidates": "Fe,iron"}, "same candidate"),
        ({"candidates": ","}, "from 1 to"),
        ({"candidates": "NaCl@dense"}, "density"),
        ({"candidates": "Fe", "momentum_bins": 5}, "no column `p`"),
        ({"candidates": "Fe", "momentum_bins": -1}, "momentum-bins"),
        ({"candidates": "Fe", "scan": 0}, "--scan"),
        ({"candidates": "Fe", "scan": 2000}, "fewer than one scan"),
        ({"candidates": "Fe", "review": True}, "in pairs"),
        ({"candidates": "Fe", "confidence": 99}, "confidence"),
    ],
)
def test_mistakes_are_named(cube, geant4, options, message):
    with pytest.raises(InputError, match=message):
        muonsight.identify(geant4["Fe"].drop("p"), cube, "sample", **options)


@pytest.mark.parametrize(
    ("center", "message"), [([0, 0, 900], "not between"), ([5000, 0, 0], "no muon")]
)
def test_an_object_that_no_muon_meets_is_refused(cube, as_dict, center, message):
    scene = as_dict(cube)
    scene["object"][0]["center"] = center
    with pytest.raises(InputError, match=message):
        muonsight.train(scene, "sample", candidates="Fe")


def test_the_commands_train_and_judge_each_file(cube, geant4, as_dict, tmp_path, capsys):
    scene, model = tmp_path / "cube.toml", tmp_path / "model"
    scene.write_text(tomli_w.dumps(as_dict(cube)))
    files = {name: tmp_path / f"{name}.csv" for name in ("Al", "Pb", "water")}
    for name, file in files.items():
        geant4[name].write_csv(file)
    common = ["--scene", str(scene), "--object", "sample"]
    labelled = ["--hits", f"Al={files['Al']}", "--hits", f"Pb={files['Pb']}"]
    assert main(["train", *common, *labelled, "--momentum-bins", "3", "-o", str(model)]) == 0
    assert "3 momentum bins" in capsys.readouterr().out

    judge = ["identify", *map(str, files.values()), *common, "--model", str(model)]
    assert main([*judge, "--json"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["material"] for line in lines] == ["Al", "Pb", "unknown"]
    assert lines[1]["probabilities"]["Pb"] > 0.99
    assert main(judge) == 0
    _, lead, water = capsys.readouterr().out.splitlines()
    assert "Pb >99.9%; high Z" in lead
    assert "scatters less than Al" in water


def test_muons_picked_along_a_slender_rod_still_fit(cube, as_dict):
    scene = as_dict(cube)
    scene["detector"]["size"] = [1000, 1000]
    rod = {"shape": "cylinder", "radius": 8, "height": 160, "center": [0, 0, 0]}
    scene["object"] = [rod | {"name": "rod", "material": "Fe"}]
    hits = muonsight.simulate(scene, muons=10_000, seed=90, through="rod")
    (verdict,) = muonsight.identify(hits, scene, "rod", candidates="Fe")
    assert abs(verdict.misfit) < 2


def test_an_object_that_a_known_one_replaces_is_refused(cube, as_dict):
    scene = as_dict(cube)
    cover = {"shape": "box", "material": "Al", "center": [0, 0, 0], "size": [120] * 3}
    scene["object"] = [*scene["object"], cover | {"known": True}]
    with pytest.raises(InputError, match="covers it"):
        muonsight.train(scene, "sample", candidates="Fe")


def test_a_scene_without_a_resolution_takes_the_models(cube, as_dict):
    scene = as_dict(cube)
    scene["detector"]["resolution"], scene["object"][0]["material"] = 1.0, "Al"
    model = muonsight.train(scene, "sample", candidates="Al,Ti")
    hits = muonsight.simulate(scene, muons=30, seed=91, through="sample")
    stated = muonsight.identify(hits, scene, model=model)
    del scene["detector"]["resolution"]
    assert muonsight.identify(hits, scene, model=model) == stated


@pytest.mark.parametrize(("bins", "sure"), [(0, False), (None, True)])
def test_an_unknown_spectrum_blurs_only_what_momentum_does_not_measure(bins, sure):
    scene = rig(box("Cu", [100] * 3, name="it"))
    hits = muonsight.simulate(scene, muons=20_000, through="it")
    model = muonsight.train(scene, "it", candidates="Fe,Cu", momentum_bins=bins)
    known, unknown = (
        muonsight.identify(hits, scene | {"source": {"momentum_scale_error": error}}, model=model)[
            0
        ]
        for error in (0, 0.1)
    )
    assert known.probabilities["Cu"] > 0.999
    # Iron is 20% away, as is one error: odds of exp(1/2).
    assert unknown.probabilities["Cu"] == pytest.approx(1 if sure else 0.62, abs=0.04)
