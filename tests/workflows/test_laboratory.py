"""Rigs that are not as their scene says, and fits that must say when they are wrong."""

import numpy as np
import polars as pl
import pytest
from scenes import box, rig

import muonsight
from muonsight.rig.run import Run

TITANIUM = box("Ti", [100, 100, 90], name="block")
TABLE = box("Fe", [900, 900, 8], (0, 0, -170))
GLASS = {"material": "glass", "thickness": 6}


def hits_of(scene, muons=70_000, seed=1):
    return muonsight.simulate(scene, muons=muons, seed=seed).drop("p")


def assert_right(analysis, material="Ti", within=0.12):
    (found,) = analysis.objects
    true = muonsight.material(material).radiation_length
    assert abs(found["radiation_length"] - true) < 2.5 * found["radiation_length_error"]
    assert found["radiation_length"] == pytest.approx(true, rel=within)
    assert analysis.results["check"]["warnings"] == []


def test_a_table_electrons_and_thick_planes_need_no_word_in_the_scene():
    hits = hits_of(rig(TITANIUM, TABLE, detector=GLASS, source={"electrons": 0.35}), 120_000)
    analysis = muonsight.analyze(hits, rig())
    assert_right(analysis)
    site = analysis.results["site"]
    assert 0.15 < site["electrons"] < 0.7
    assert "lies below the volume" in str(analysis)
    (verdict,) = muonsight.identify(hits, rig(TITANIUM), "block", candidates="Al,Ti,Fe")
    assert verdict.material == "Ti"


def test_the_share_of_electrons_is_measured():
    scene = rig(TITANIUM, source={"electrons": 0.35})
    hits = muonsight.simulate(scene, muons=40_000, seed=2)
    for given in (hits, hits.drop("p")):
        assert muonsight.image(given, rig()).attrs["electrons"] == pytest.approx(0.35, rel=0.2)
    assert not Run(muonsight.simulate(rig(TITANIUM), muons=5000), rig()).electrons


def test_a_known_object_narrows_the_spectrum():
    iron = box("Fe", [90, 200, 60], (-70, 0, 0), name="iron", known=True)
    block = TITANIUM | {"center": (60, 0, 0)}
    hits = hits_of(rig(iron, block, source={"momentum_scale": 0.85}))
    vague = {"momentum_scale_error": 0.1}
    analysis = muonsight.analyze(hits, rig(iron, source=vague))
    assert_right(analysis, within=0.15)
    assert analysis.results["site"]["momentum_scale"] == pytest.approx(0.85, abs=0.05)
    assert analysis.found.source.momentum_scale_error < 0.04


def test_without_a_witness_calibrate_is_suggested():
    analysis = muonsight.analyze(hits_of(rig(TITANIUM)), rig(source={"momentum_scale_error": 0.1}))
    assert "`calibrate`" in str(analysis)


@pytest.mark.parametrize("keys", [{"momentum_resolution": 0.3}, {"momentum_measured": "below"}])
def test_momentum_that_is_blurred_or_measured_below(keys):
    scene = rig(box("Pb", [100, 100, 150]), detector=keys)
    assert_right(muonsight.analyze(muonsight.simulate(scene, muons=30_000), scene), "Pb", 0.07)


@pytest.mark.parametrize(("keep", "word"), [("< 0.05", "above"), ("> 0.004", "below")])
def test_hits_that_were_cut_on_their_angle_are_caught(keep, word):
    hits = hits_of(rig(box("Pb", [100, 100, 90])))
    kinks = [pl.col(f"{a}5") - pl.col(f"{a}3") - pl.col(f"{a}2") + pl.col(f"{a}0") for a in "xy"]
    angle = (kinks[0] ** 2 + kinks[1] ** 2).sqrt() / 200
    cut = hits.with_columns(angle=angle).filter(pl.sql_expr(f"angle {keep}")).drop("angle")
    analysis = muonsight.analyze(cut, rig())
    assert any(f"are missing {word}" in each for each in analysis.results["check"]["warnings"])
    assert {found["claim"] for found in analysis.objects} == {"undetermined"}


def test_a_known_object_of_another_material_is_caught():
    declared = box("Fe", [100, 100, 90], name="block", known=True)
    analysis = muonsight.analyze(hits_of(rig(declared | {"material": "Pb"})), rig(declared))
    assert "contradict what is `known` of 'block'" in analysis.results["check"]["warnings"][0]


def test_a_spectrum_of_another_shape_is_caught():
    hits = muonsight.simulate(rig(TITANIUM), muons=200_000, seed=1)
    analysis = muonsight.analyze(hits.filter(pl.col("p").is_between(1000, 1600)).drop("p"), rig())
    assert not analysis.results["check"]["passed"]
    assert analysis.objects[0]["material"] == "unknown"


def test_kinks_in_the_planes_and_a_spectrometer_shorten_a_scan():
    def hours(detector, **designs):
        scene = rig(box("Cu", [100] * 3, name="cube"), detector=detector)
        times = muonsight.plan(scene, "cube", candidates="Ag", muons=20_000, **designs).times
        return times.filter(question="told from Ag")["muons"].to_list()

    without, with_iron = hours({}, spectrometers=[0, 100])
    assert with_iron < 0.7 * without
    assert hours(GLASS)[0] < 0.75 * without


def test_align_finds_tilts():
    tilts = np.random.default_rng(0).normal(0, 4, (6, 2))
    tilts -= tilts.mean(axis=0)
    hits = hits_of(rig(detector={"tilts": tilts.tolist()}))
    found = muonsight.align(hits, rig())
    assert abs(found.tilts - tilts).max() < 1
    assert abs((found.tilts - tilts) / found.tilt_errors).max() < 4
    assert not muonsight.align(hits, found.scene).tilts.any()
