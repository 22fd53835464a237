"""What a `map` image must keep, and how far its uncertainty must reach."""

import numpy as np
import pytest
from scenes import box, rig
from scipy.ndimage import binary_dilation

import muonsight
from muonsight.forward.known import known_image

CONCRETE = box("concrete", [220, 220, 180])
COARSE = {"planes": [500, 220, -220, -500], "size": [400, 400]}


def imaged(true, told, muons, **settings):
    hits = muonsight.simulate(true, muons=muons, seed=3).drop("p")
    return muonsight.image(hits, told, **settings)


def truth_of(scene):
    objects = [solid | {"known": True} for solid in scene["object"]]
    return known_image(muonsight.load_scene(scene | {"object": objects}))


@pytest.mark.parametrize(
    ("scene", "muons"),
    [
        (rig(CONCRETE, box("U", [30] * 3, (13, -22, 5))), 250_000),
        (
            rig(box("Pb", [90, 70, 110], (10, 0, 5), rotation=30), resolution=2, detector=COARSE),
            15_000,
        ),
        (rig(box("Al", [100, 90, 80], (0, 15, -20))), 30_000),
    ],
)
def test_two_uncertainties_cover_each_object(scene, muons):
    image, truth = imaged(scene, scene, muons), truth_of(scene)
    last = truth != truth_of(scene | {"object": scene["object"][:-1]})
    pulls = (abs(image["density"] - truth) / image["uncertainty"]).values
    assert np.mean(pulls[binary_dilation(last, np.ones((3, 3, 3)))] < 2) >= 0.9
    assert image["uncertainty"].values[last].mean() < truth.max()


@pytest.mark.parametrize("how", ["unknown", "known", "background"])
def test_water_in_concrete_keeps_its_contrast(how):
    true = rig(CONCRETE, box("water", [80, 80, 120]))
    empty = muonsight.simulate(rig(CONCRETE), muons=300_000, seed=4).drop("p")
    told = rig(CONCRETE | {"known": how == "known"})
    image = imaged(true, told, 300_000, background=empty if how == "background" else None)

    def contrast(density):
        above = density.sum(axis=2)
        return above[1:-1, [1, 2, -3, -2]].mean() - above[4:8, 4:8].mean()

    assert 0.6 < contrast(image["density"].values) / contrast(truth_of(true)) < 1.3
