import json

import numpy as np
import polars as pl
import pytest
from scenes import DATA, box, rig

from muonsight import InputError, analyze, builtin_scene, calibrate, load_scene, material, simulate
from muonsight.scene.source import Source


def assert_measures(found, solid, tolerance):
    truth = material(solid["material"]).radiation_length
    assert found["center"] == pytest.approx(solid["center"], abs=5)
    assert found["size"] == pytest.approx(solid["size"], abs=10)
    assert found["radiation_length"] == pytest.approx(truth, rel=tolerance)
    assert abs(found["radiation_length"] - truth) < 3 * found["radiation_length_error"]


def test_geant4s_tungsten_block_is_the_one_object(tmp_path):
    scene = builtin_scene("canister")
    volume = scene.volume.model_copy(update={"center": (-100, 0, 0), "size": (160, 180, 200)})
    hits = pl.read_parquet(DATA / "geant4_block.parquet")
    (found,) = analyze(hits, scene.model_copy(update={"volume": volume}), output=tmp_path).objects
    assert_measures(found, box("W", [60, 80, 80], (-100, 0, 0)), 0.07)
    assert {"W", "Au"} <= {found["material"], *found["alike"]}
    assert json.loads((tmp_path / "results.json").read_text())["objects"] == [found]
    assert {file.name for file in tmp_path.glob("[!.]*")} == {
        "image.nc",
        "image.png",
        "results.json",
        "found.toml",
        "report.html",
    }
    assert found["mass"] == pytest.approx(7.41, abs=2.5 * found["mass_error"])
    assert found["mass_error"] < 0.5
    again = load_scene(tmp_path / "found.toml")
    assert again.known_objects == scene.known_objects
    assert again.find("A").bounds == pytest.approx(scene.find("block").bounds, abs=3)
    assert again.find("A").matter.radiation_length == pytest.approx(
        found["radiation_length"], rel=0.02
    )
    assert len(simulate(again, muons=100)) == 100


def test_one_object_inside_another_and_a_cavity():
    lead, concrete = (
        box("Pb", [66, 74, 70], (-53, 4, 6)),
        box("concrete", [150, 170, 150], (-50, 0, 0)),
    )
    can, cavity = box("Fe", [100, 120, 120], (110, 0, 0)), box("air", [60, 80, 60], (110, 0, 0))
    scene = rig(concrete, lead, can, cavity, size=(360, 220, 200), voxel=10)
    analysis = analyze(simulate(scene, hours=20), scene)
    (first, second, third), (hollow,) = analysis.objects, analysis.cavities
    assert (hollow["inside"], hollow["volume"]) == (
        second["name"],
        pytest.approx(288_000, rel=0.05),
    )
    assert second["volume"] == pytest.approx(1_440_000 - 288_000, rel=0.03)
    for found, solid in ((first, lead), (second, can), (third, concrete)):
        assert_measures(found, solid, 0.1)
    assert [first["inside"], second["inside"], third["inside"]] == [third["name"], None, None]


def test_an_object_in_a_known_one_has_its_own_radiation_length():
    iron = box("Fe", [80, 80, 80])
    scene = rig(box("Al", [160, 160, 160], known=True), iron, voxel=10)
    (found,) = analyze(simulate(scene, hours=15), scene).objects
    assert_measures(found, iron, 0.08)


@pytest.mark.parametrize("muons", [300, 100_000])
def test_nothing_is_invented(muons):
    scene = rig(box("Fe", [400, 400, 5], (0, 0, 80), known=True))
    assert analyze(simulate(scene, muons=muons).drop("p"), scene).objects == []


def test_ten_rows_are_too_few_to_say_that_nothing_is_there():
    scene = rig(box("U", [80] * 3))
    found = analyze(simulate(scene, muons=10).drop("p"), scene)
    assert found.results["limit_kg"] is None
    assert "too short" in str(found) and "No object" not in str(found)


def test_an_unknown_spectrum_widens_the_errors_and_the_claim():
    hits = pl.read_parquet(DATA / "geant4_block.parquet")
    scene = builtin_scene("canister")
    volume = scene.volume.model_copy(update={"center": (-100, 0, 0), "size": (160, 180, 200)})
    (found,) = analyze(
        hits.drop("p", strict=False),
        scene.model_copy(update={"volume": volume, "source": Source(), "objects": ()}),
    ).objects
    assert found["radiation_length_error"] / found["radiation_length"] == pytest.approx(
        np.expm1(0.205), abs=0.01
    )
    assert found["mass_error"] / found["mass"] == pytest.approx(np.expm1(0.205), abs=0.015)
    assert found["claim"] == "heavy metal"


@pytest.mark.parametrize("measured", [False, True])
def test_calibration_finds_a_momentum_scale_that_is_off(measured, tmp_path):
    block = box("Fe", [150, 150, 100], name="block")
    hits = simulate(rig(block, source={"momentum_scale": 1 if measured else 1.15}), hours=15)
    hits = hits.with_columns(pl.col("p") / 1.15) if measured else hits.drop("p")
    result = calibrate(hits, rig(block), object="block", output=tmp_path / "site.toml")
    assert result.factor == pytest.approx(1.15, rel=0.02)
    site = load_scene(tmp_path / "site.toml")
    assert not site.known_objects
    assert measured or 0.01 < site.source.momentum_scale_error < 0.02
    assert_measures(*analyze(hits, tmp_path / "site.toml").objects, block, 0.05)


def test_calibration_refuses_a_scene_that_does_not_match():
    hits = simulate(rig(), muons=30_000).drop("p")
    with pytest.raises(InputError, match="no known object"):
        calibrate(hits, rig())
    with pytest.raises(InputError, match="far from what the known objects"):
        calibrate(hits, rig(box("Pb", [150] * 3, known=True)))
