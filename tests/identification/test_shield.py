"""Learning a coat from scans without labels."""

import polars as pl
import pytest

import muonsight
from muonsight import InputError


def test_an_unbalanced_pool_gives_the_true_coat_and_mends_geant4_scans(
    cube, cube_model, cube_hits, geant4, tmp_path
):
    scans = {"Pb": 24, "Fe": 12, "Al": 4}
    pool = pl.concat([cube_hits(name, 1000 * count, "Al") for name, count in scans.items()])
    adapted = muonsight.adapt(cube_model, pool, cube, scan=1000, output=tmp_path / "coated")
    assert sum(adapted.coat.lengths) == pytest.approx(20 / 88.97, abs=0.06)

    def judged(model):
        return muonsight.identify(geant4["coated Mg"], cube, model=model, scan=500)

    assert "Mg" not in [verdict.material for verdict in judged(cube_model)]
    assert [verdict.material for verdict in judged(adapted)] == ["Mg"] * 3
    assert judged(tmp_path / "coated") == judged(adapted)


def test_bare_scans_give_no_coat(cube, cube_model, cube_hits, tmp_path):
    files = [tmp_path / f"{name}.parquet" for name in ("Al", "Fe")]
    for file in files:
        cube_hits(file.stem, 5000).write_parquet(file)
    assert sum(muonsight.adapt(cube_model, files, cube).coat.lengths) < 0.05


def test_a_distant_plate_above_is_told_from_a_shell(cube, cube_model, as_dict):
    """Muons come from all over, and the plate holds more matter than a cube of Mg does."""

    def hits(name, seed):
        scene = as_dict(cube)
        plate = {"shape": "box", "material": "Fe", "center": [0, 0, 130], "size": [300, 300, 20]}
        scene["object"] = [plate, scene["object"][0] | {"material": name}]
        return muonsight.simulate(scene, muons=12_000, seed=seed)

    pool = pl.concat([hits("Al", 60), hits("Fe", 61)])
    adapted = muonsight.adapt(cube_model, pool, cube, scan=2000)
    assert adapted.coat.lengths == pytest.approx((20 / 17.57, 0), abs=0.2)
    for seed, name in enumerate(cube_model.candidates, 70):
        assert muonsight.identify(hits(name, seed), cube, model=adapted)[0].material == name


def test_mistakes_are_named(cube, cube_model, geant4):
    with pytest.raises(InputError, match="too few"):
        muonsight.adapt(cube_model, geant4["Fe"][:50], cube)
    with pytest.raises(InputError, match="--method network"):
        muonsight.adapt(cube_model, geant4["Fe"], cube, method="cmada")
    with pytest.raises(InputError, match="no column `p`"):
        muonsight.adapt(cube_model, geant4["Fe"].drop("p"), cube)


def test_a_pool_of_heavy_scans_alone_gets_a_warning(cube, cube_model, cube_hits, caplog):
    muonsight.adapt(cube_model, cube_hits("Pb", 2000, "Al"), cube, scan=1000)
    assert "too loosely" in caplog.text


def test_the_coats_error_covers_the_truth_and_keeps_light_scans_named(cube, cube_model, cube_hits):
    """Iron says little of a coat, and what it leaves open would make Mg seem not to fit."""
    for seed in (100, 200, 300):
        pool = cube_hits("Fe", 5000, "polyethylene", seed)
        adapted = muonsight.adapt(cube_model, pool, cube, scan=1000)
        assert sum(adapted.coat.lengths) == pytest.approx(20 / 476, abs=3 * adapted.coat.error)
        hits = cube_hits("Mg", 5000, "polyethylene", seed)
        assert muonsight.identify(hits, cube, model=adapted)[0].material == "Mg"
