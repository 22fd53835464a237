import numpy as np
import pytest
from scenes import box, rig

import muonsight

FILL = box("concrete", [300, 300, 260], name="fill", known=True)
SCRAP = box("Fe", [60] * 3, (-80, 70, 0), name="scrap", known=True)
LUMP, VOID = box("U", [35] * 3, (70, 60, 40)), box("air", [100] * 3, (0, -70, -30))


def scene_of(*objects, **tables):
    return rig(*objects, voxel=15, size=(360, 360, 300), resolution=0.3, **tables)


def hits_of(*objects, hours, seed=0, **tables):
    return muonsight.simulate(scene_of(*objects, **tables), hours=hours, seed=seed).drop("p")


def moved(solid, by=(4, -3, 3)):
    return solid | {"center": np.add(solid["center"], by).tolist()}


@pytest.fixture(scope="module")
def earlier():
    return hits_of(FILL, SCRAP, hours=8, seed=1)


@pytest.mark.parametrize("against", ["drawing", "reference"])
def test_more_and_less_matter_are_placed_and_weighed(against, earlier):
    hits, reference = (
        hits_of(FILL, SCRAP, LUMP, VOID, hours=6),
        None if against == "drawing" else earlier,
    )
    (decision,) = muonsight.verify(hits, scene_of(FILL, SCRAP), reference=reference)
    assert decision.verdict == "alarm"
    less, more = sorted(decision.findings, key=lambda finding: finding.kind)
    assert (less.kind, more.kind, less.touches, more.touches) == ("less", "more", "fill", "fill")
    assert more.center == pytest.approx(LUMP["center"], abs=40)
    assert less.center == pytest.approx(VOID["center"], abs=40)
    assert (more.mass, less.mass) == pytest.approx((0.81, 2.3), rel=0.45)


@pytest.mark.parametrize("against", ["drawing", "reference", "short reference"])
def test_harmless_differences_are_fitted_and_pass(against, earlier):
    objects = moved(FILL) | {"density": 2.37}, moved(SCRAP)
    hits = hits_of(*objects, hours=20, source={"momentum_scale": 0.88})
    reference = {"drawing": None, "reference": earlier, "short reference": earlier[:8000]}[against]
    (decision,) = muonsight.verify(hits, scene_of(FILL, SCRAP), reference=reference)
    assert decision.verdict == "clear" and not decision.findings
    if against != "short reference":
        assert decision.fitted["moves"][0]["mm"][:2] == pytest.approx([4, -3], abs=1.2)
        assert decision.fitted["momentum_scale"] == pytest.approx(0.87, abs=0.04)


def test_a_declared_object_that_is_gone_is_named():
    (decision,) = muonsight.verify(hits_of(FILL, hours=3), scene_of(FILL, SCRAP))
    assert (decision.findings[0].kind, decision.findings[0].touches) == ("less", "scrap")


def test_a_scene_must_declare_something():
    with pytest.raises(muonsight.InputError, match="declares nothing"):
        muonsight.verify(hits_of(FILL, hours=0.1), scene_of())
    (decision,) = muonsight.verify(hits_of(FILL, hours=1), scene_of(FILL | {"known": False}))
    assert decision.verdict == "clear"


def test_an_undeclared_brick_in_the_air_raises_an_alarm():
    scrap, brick = SCRAP | {"material": "Al"}, box("Pb", [90, 60, 70], (50, -60, 30))
    (decision,) = muonsight.verify(hits_of(scrap, brick, hours=0.5), scene_of(scrap))
    assert decision.verdict == "alarm"
    assert decision.findings[0].center == pytest.approx(brick["center"], abs=30)
    assert decision.findings[0].mass == pytest.approx(4.29, rel=0.3)


def test_a_missing_copy_of_a_repeat_is_named_and_weighed():
    rods = box("Fe", [50, 50, 200], name="rod", known=True, repeat=[3, 3, 1], pitch=[70, 70, 0])
    hits = hits_of(rods, box("air", [51, 51, 201], (70, 0, 0)), hours=1)
    (finding,) = muonsight.verify(hits, scene_of(rods))[0].findings
    assert (finding.kind, finding.touches) == ("less", "rod[3,2,1]")
    assert finding.mass == pytest.approx(3.94, rel=0.3)
