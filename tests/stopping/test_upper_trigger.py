import numpy as np
import polars as pl
import pytest

import muonsight
from muonsight.rig.run import Run
from muonsight.runtime.errors import InputError


def one_row_a_hit(hits):
    numbered = hits.with_row_index("event").fill_nan(None)
    planes = [
        numbered.select("event", plane=pl.lit(k), x=f"x{k}", y=f"y{k}", z=f"z{k}") for k in range(6)
    ]
    return pl.concat(planes).drop_nulls().sort("event", "plane")


def hit(hits, plane):
    return np.isfinite(hits[f"x{plane}"].to_numpy())


LAYOUTS = {
    "wide": lambda hits: hits,
    "long": one_row_a_hit,
    "zeros": lambda hits: hits.fill_nan(None).fill_null(0),
    "nines": lambda hits: hits.fill_nan(None).fill_null(-999),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_muons_with_no_hits_below_keep_their_incoming_track(block, scan, layout, tmp_path):
    hits = scan("Al")[:8000]
    hits = hits.filter(~hit(hits, 3) | (np.arange(len(hits)) % 3 == 0))  # most pass beside
    LAYOUTS[layout](hits).write_csv(tmp_path / "hits.csv")
    run = Run(tmp_path / "hits.csv", block())
    whole, every = run.tracks(), run.with_one_sided().tracks()
    assert run.tally.used == len(every) > 0.998 * len(hits)
    assert run.tally.ignored_hits.total() < 0.002 * len(hits)
    assert len(whole) == run.tally.whole == pytest.approx(hit(hits, 5).sum(), abs=5)
    assert (every.arrived == (hit(hits, 3) | hit(hits, 4) | hit(hits, 5))[every.rows]).all()
    assert np.median(abs(every.at(0, 450)[0] - hits["x0"].to_numpy()[every.rows])) < 0.1


def test_inspect_sees_the_trigger_and_blames_no_plane(scan):
    found = muonsight.inspect(scan("Al")[:10_000])
    assert found.scene.detector.trigger == "top"
    assert found.efficiency[0].min() > 0.99


def test_a_scene_that_leaves_out_the_trigger_is_told_of_it(block, scan):
    assert 'trigger = "top"' in " ".join(Run(scan("Al"), block(trigger="all")).notes)


def test_a_spectrometer_below_need_not_measure_the_lost_muons(block):
    scene = block("Pb", momentum_measured="below")
    run = Run(muonsight.simulate(scene, muons=5000, seed=1), scene).with_one_sided()
    assert (~run.tracks().arrived).sum() > 1000
    assert run.tally.dropped.total() < 10


def test_absorption_is_the_share_lost_of_the_muons_aimed_through_a_voxel(block, scan):
    hits = scan("Pb")
    image = muonsight.image(hits, block(), method="absorption").sel(x=0, y=0, z=20)
    top, inner = (hits.select(f"x{k}", f"y{k}").to_numpy() for k in (0, 2))
    places = inner + (inner - top) * (250 - np.linspace(0, 40, 41))[:, None, None] / 200
    aimed = (abs(places) < 20).all(axis=2).any(axis=0)
    aimed &= (abs(inner + (inner - top) * 2.5) < 275).all(axis=1)
    assert image["muons"] == pytest.approx(aimed.sum(), rel=0.02)
    lost = 100 * np.mean(~hit(hits, 3)[aimed])
    assert lost > 4 * image["uncertainty"]
    assert image["density"] == pytest.approx(lost, abs=0.5)


def test_an_empty_run_takes_dead_time_out_of_the_absorption(block, scan, with_dead_time):
    hits, empty = (with_dead_time(scan(name), 0.2) for name in ("Pb", "air"))
    true, spoilt, mended = (
        float(muonsight.image(own, block(), method="absorption", **more)["density"].mean())
        for own, more in ((scan("Pb"), {}), (hits, {}), (hits, {"background": empty}))
    )
    assert spoilt > true + 15
    assert mended == pytest.approx(true, abs=1)


def test_absorption_needs_the_lost_muons(block, scan):
    with pytest.raises(InputError, match='trigger = "top"'):
        muonsight.image(scan("Pb"), block(trigger="all"), method="absorption")
    with pytest.raises(InputError, match="every muon reaches"):
        muonsight.image(scan("Pb").filter(hit(scan("Pb"), 5)), block(), method="absorption")
