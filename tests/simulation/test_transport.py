from dataclasses import replace

import numba
import numpy as np
import polars as pl
import pytest
from scenes import beam_line, box, rig

from muonsight import InputError, load_scene, simulate
from muonsight.simulation.fast import FastEngine


def angles(hits):
    return ((hits["x3"] - hits["x2"]) - (hits["x1"] - hits["x0"])).to_numpy() / 100


def width(values):
    return np.percentile(np.abs(values), 68.27)


def slab(material, thickness, z=0):
    return box(material, [4000, 4000, thickness], (0, 0, z))


def test_one_mm_of_lead_has_the_width_for_one_mm():
    thickness = 1 / 5.612
    highland = 13.6 / 3000 * thickness**0.5 * (1 + 0.038 * np.log(thickness))
    hits = simulate(beam_line(slab("Pb", 1)), muons=100_000)
    assert width(angles(hits)) == pytest.approx(highland, rel=0.08)


def test_a_hundred_slabs_of_one_mm_equal_one_of_a_hundred():
    sliced = beam_line(*(slab("Fe", 1, z - 49.5) for z in range(100)))
    whole, parts = (angles(simulate(s, muons=60_000)) for s in (beam_line(slab("Fe", 100)), sliced))
    assert width(parts) == pytest.approx(width(whole), rel=0.015)
    assert np.percentile(abs(parts), 99) == pytest.approx(np.percentile(abs(whole), 99), rel=0.04)


def test_offset_and_angle_are_correlated_as_fermi_found():
    hits = simulate(
        beam_line(slab("Pb", 40), momentum=30_000, probes=[-20], width=100), muons=100_000
    )
    offset, angle = (hits["true_x0"] - hits["x0"]).to_numpy(), angles(hits)
    assert offset.std() / angle.std() == pytest.approx(40 / 3**0.5, rel=0.02)
    assert np.corrcoef(offset, angle)[0, 1] == pytest.approx(3**0.5 / 2, abs=0.01)


def test_an_inclined_muon_scatters_alike_in_both_directions_across_it():
    hits = simulate(beam_line(slab("Al", 20), zenith=45), muons=100_000)
    sideways = ((hits["y3"] - hits["y2"]) / 100).to_numpy()
    assert width(angles(hits)) / 2 == pytest.approx(width(sideways) / 2**0.5, rel=0.02)


def test_vacuum_bends_nothing():
    hits = simulate(beam_line(probes=[0, 0, 200]), muons=1000)
    assert not angles(hits).any()
    assert hits["true_x1"].equals(hits["x0"], check_names=False)


def test_slow_muons_stop_in_uranium():
    with pytest.raises(InputError, match="no muon crosses"):
        simulate(beam_line(slab("U", 100), momentum=50), muons=1)
    assert np.isfinite(
        simulate(beam_line(slab("U", 0.3), momentum=50), muons=1000).to_numpy()
    ).all()


def test_the_range_in_iron_is_the_published_one():
    def rate(thickness):  # a muon of 100 MeV has p = 176.4 MeV/c and a range of 58.6 mm
        return len(simulate(beam_line(slab("Fe", thickness), momentum=176.4), hours=0.002))

    assert rate(45) > 2000
    assert rate(60) == 0


def test_grazing_muons_do_not_feel_the_step_length():
    engine = FastEngine.build(
        load_scene(beam_line(box("Pb", [100] * 3, (50, 0, 0)), width=400)), 0, None
    )
    widths = []
    for drifts in (engine.world.drifts, engine.world.drifts / 8**0.5):  # which halves the step
        batch = replace(engine, world=engine.world._replace(drifts=drifts)).run(range(2_000_000))
        x, y = batch.positions[:, 0], batch.positions[0, 1]
        widths.append(width((x[3] - x[2])[(x[0] > 0) & (x[0] < 3) & (abs(y) < 45)]))
    assert widths[0] == pytest.approx(widths[1], rel=0.06)


def test_an_empty_rig_records_what_its_acceptance_says(tmp_path):
    (tmp_path / "flux.csv").write_text("My site\nMomentum;Flux\n10000;1,0\n\n20000;1,0\n")
    scene = rig(source={"kind": "table", "file": tmp_path / "flux.csv"})
    hits = simulate(scene, hours=100)
    # Pairs of points on the top and bottom planes, each with the weight cos²θ × cos²θ/r².
    top, bottom = np.random.default_rng(0).uniform(-0.3, 0.3, (2, 2, 10**6))
    distance2 = ((top - bottom) ** 2).sum(axis=0) + 0.9**2
    weights = 10 * (0.9**2 / distance2) ** 2 / distance2 * 0.36**2
    assert len(hits) / 360_000 == pytest.approx(weights.mean(), rel=0.005)
    assert hits["x5"].abs().mean() == pytest.approx(
        1000 * np.average(abs(bottom[0]), weights=weights), rel=0.005
    )


def test_a_seed_gives_the_same_hits_on_any_number_of_threads(monkeypatch):
    runs = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        runs.append(simulate(rig(box("W", [99] * 3)), muons=50_000, seed=7))
    assert runs[0].equals(runs[1])
    assert runs[0].head(10).equals(simulate(rig(box("W", [99] * 3)), muons=10, seed=7))
    assert not runs[0].head(10).equals(simulate(rig(box("W", [99] * 3)), muons=10, seed=8))


def test_planes_blur_and_miss_as_told():
    scene = rig(
        resolution=0.5,
        detector={"efficiency": [1, 0.9, 1, 1, 1, 1]},
        source={"kind": "beam", "momentum": 1e5},
    )
    hits = simulate(scene, muons=50_000)
    assert hits["x1"].is_nan().mean() == pytest.approx(0.1, abs=0.005)
    assert (hits["y0"] - hits["y2"]).std() == pytest.approx(0.5 * 2**0.5, rel=0.015)


def test_a_rig_with_momentum_bins_records_only_the_bin():
    exact, binned = (
        simulate(rig(detector=more), muons=2000) for more in ({}, {"momentum_edges": [1000, 3000]})
    )
    assert "p" not in binned.columns
    assert (
        binned["momentum_bin"].to_list()
        == ((exact["p"] >= 1000).cast(int) + (exact["p"] >= 3000)).to_list()
    )


@pytest.mark.parametrize("name", ["hits.parquet", "hits.csv", "hits.csv.gz"])
def test_a_file_holds_the_same_rows_as_a_frame(name, tmp_path):
    exposure = simulate(rig(), muons=20_000, output=tmp_path / name)
    written = (pl.read_parquet if name.endswith("t") else pl.read_csv)(tmp_path / name)
    assert written.cast(pl.Float32).equals(simulate(rig(), muons=20_000))
    assert len(simulate(rig(), hours=exposure.hours)) == pytest.approx(20_000, rel=0.03)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either"),
        ({"muons": 0}, "whole number"),
        ({"hours": float("nan")}, "above 0"),
        ({"hours": 1e12}, "limit"),
        ({"muons": 1, "through": "x"}, "no object named"),
    ],
)
def test_bad_requests_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        simulate(rig(), **settings)
