import json

import numpy as np
import pytest
from scenes import box, rig
from scipy.special import logsumexp

import muonsight
from muonsight.cli import main
from muonsight.forward.site import Site
from muonsight.forward.sums import SUMS
from muonsight.forward.view import blocks_of
from muonsight.objects.parts import Part
from muonsight.rig.performance import recorded_rate
from muonsight.rig.run import Run
from muonsight.screening.boxes import DENSE, LEAD, Box, weigh_boxes
from muonsight.screening.muons import Muons

GOODS = [
    box("Fe", [180, 150, 200], (-200, 150, 100)),
    box("water", [350, 300, 400], (200, 200, -100)),
    box("concrete", [250, 250, 200], (-150, -200, -200)),
]
THREAT = box("W", [100] * 3, (220, -180, 150), rotation=20)
PLANES = {"planes": [700, 550, 400, -400, -550, -700], "size": [1500, 1500]}


def pallet(*objects):
    return rig(*objects, voxel=40, size=(800, 800, 720), resolution=0.5, detector=PLANES)


def hits_of(*objects, minutes, seed=0):
    return muonsight.simulate(pallet(*objects), hours=minutes / 60, seed=seed).drop("p")


def test_a_lump_among_steel_is_placed_and_weighed():
    (decision,) = muonsight.screen(hits_of(*GOODS, THREAT, minutes=6), pallet())
    assert decision.verdict == "alarm" and decision.p_value < 1e-4
    (finding,) = decision.findings
    assert finding.center == pytest.approx(THREAT["center"], abs=25)
    assert finding.mass == pytest.approx(19.3, rel=0.35)
    assert decision.hours == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize("tall", [False, True])
def test_lead_is_not_tiled_with_steel_on_a_precise_rig(tall):
    scene = rig(box("Pb", [100] * 3), size=(600, 600, 500) if tall else (240, 240, 200))
    (decision,) = muonsight.screen(muonsight.simulate(scene, muons=20_000).drop("p"), scene)
    assert decision.verdict == "alarm"
    assert decision.findings[0].mass == pytest.approx(11.35, rel=0.25)


def test_steel_is_cleared_once_the_scan_is_long_enough():
    hits = hits_of(*GOODS, minutes=10)
    (short,), (long,) = (muonsight.screen(each, pallet()) for each in (hits[:2000], hits))
    assert (short.verdict, long.verdict) == ("inconclusive", "clear")
    assert long.limit_kg <= 10 < (short.limit_kg or np.inf)
    assert 0.2 < short.longer * 2000 / len(hits) < 3
    assert not long.findings and long.unseen == 0
    assert muonsight.screen(hits, pallet(), mass=0.1)[0].verdict == "inconclusive"


def test_a_lump_inside_steel_is_not_cleared():
    hidden = box("Pb", [96] * 3, GOODS[0]["center"])
    decisions = muonsight.screen(hits_of(*GOODS, hidden, minutes=32), pallet(), scan=25_000)
    assert len(decisions) >= 6
    assert sum(decision.verdict == "clear" for decision in decisions) <= 1


def test_ordinary_goods_seldom_raise_an_alarm():
    decisions = muonsight.screen(hits_of(*GOODS, minutes=20), pallet(), false_alarm=0.05, scan=5000)
    assert [decision.first_row for decision in decisions[:3]] == [0, 5000, 10_000]
    assert np.mean([decision.verdict == "alarm" for decision in decisions]) <= 0.1


def test_what_no_muon_crosses_is_said_to_be_unseen():
    scene = pallet()
    scene["volume"] = {"center": [700, 0, 0], "size": [1400, 600, 600], "voxel": 50}
    (decision,) = muonsight.screen(hits_of(minutes=5), scene)
    assert 0.4 < decision.unseen < 0.65


def test_the_chain_gives_the_evidence_that_plain_averaging_does(monkeypatch):
    """Few muons leave the posterior so broad that draws from the prior can measure it."""
    monkeypatch.setattr("muonsight.screening.boxes._GRAZING", 1e-30)  # plain averaging has none
    run, center = Run(hits_of(THREAT, minutes=0.25), pallet()), np.array(THREAT["center"], float)
    blocks = blocks_of(run.scene, run.tracks())
    muons = Muons(blocks, np.zeros(len(blocks), SUMS), Site.of_run(run).rig)
    muons = muons.picked(np.flatnonzero(muons.within(center, 150)))
    lump, _ = weigh_boxes(muons, center, 100, np.full(3, 1000))
    random, reach, gains = np.random.default_rng(0), np.array([70, 70, 150]), []
    for kind in [LEAD, DENSE] * 3000:
        half = kind.side / 2 * np.exp(random.normal(0, kind.shared) + random.normal(0, kind.own, 3))
        cos, sin = np.cos(turn := random.uniform(-0.8, 0.8)), np.sin(turn)
        axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        density = np.exp(random.uniform(*np.log([kind.lightest, kind.densest])))
        part = Part("box", center + reach * random.uniform(-1, 1, 3), axes, half, density)
        gains.append((muons.costs - muons.plus(Box(part, 0, 0).sums(muons)).costs).sum())
    averaged = logsumexp(gains) + np.log(8 * reach.prod() / len(gains))
    assert lump.evidence == pytest.approx(averaged, abs=3)


def test_the_rate_is_the_simulators():
    scene = muonsight.load_scene(pallet())
    assert recorded_rate(scene) / 6 == pytest.approx(len(hits_of(minutes=10)), rel=0.02)


def test_the_command_tells_a_script_its_verdict(tmp_path, capsys):
    scene = tmp_path / "scene.toml"
    muonsight.save_scene(muonsight.load_scene(pallet()), scene)
    files = {"<b>bad": (*GOODS, THREAT), "good": GOODS}
    for name, objects in files.items():
        hits_of(*objects, minutes=10).write_parquet(tmp_path / f"{name}.parquet")
    bad, good = (str(tmp_path / f"{name}.parquet") for name in files)
    assert main(["screen", good, "--scene", str(scene)]) == 0
    assert main(["screen", good, "--scene", str(scene), "--mass", "0.1"]) == 4
    assert main(["screen", good, "--scene", str(scene), "--false-alarm", "5"]) == 1
    capsys.readouterr()
    assert main(["screen", good, bad, "--scene", str(scene), "--json", "-o", str(tmp_path)]) == 3
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["verdict"] for line in lines] == ["clear", "alarm"]
    assert lines[1]["findings"][0]["kind"] == "more"
    assert json.loads((tmp_path / "verdicts.json").read_text())["scans"] == lines
    page = (tmp_path / "report.html").read_text()
    assert "Alarm: 1 alarm, 1 clear" in page and "<b>bad" not in page and "data:image/png" in page
