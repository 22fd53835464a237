import numpy as np

import muonsight
from muonsight.rig.run import Run
from muonsight.tracking.tracks import IN, OUT

RIG = {"planes": [400, 300, 200, -200, -300, -400], "size": [600, 600], "center": [100, -50]}
RIG |= {"resolution": 0.001, "self_check": False}
MOVED = RIG | {
    "shifts": [[0, 0, 0], [1, -2, 3], [0.5, 0, -2], [-1, 1, 2], [0, 2, 0], [2, 0, -3]],
    "rotations": [0, 5, -8, 3, 10, -4],
}


def median_gap(hits, detector):
    tracks = Run(hits, {"detector": detector}).tracks()
    fast = tracks[tracks.momentum > 10_000]
    return np.median(abs(fast.at(OUT, 0) - fast.at(IN, 0)))


def test_the_scene_that_moved_the_planes_puts_their_hits_back():
    hits = muonsight.simulate({"detector": MOVED}, muons=20_000)
    assert hits["z1"].unique().to_list() == [300]
    assert median_gap(hits, MOVED) < 0.02
    assert median_gap(hits, RIG) > 0.5


def test_strips_give_the_middle_of_the_one_that_was_hit():
    detector = {"planes": [450, 250, -250, -450], "size": [600, 600], "center": [7, 0]}
    true, read = (
        muonsight.simulate({"detector": detector | strips}, muons=300)
        for strips in ({}, {"pitch": [16, 5]})
    )
    for column, low, pitch in (("x0", -293, 16), ("y3", -300, 5)):
        assert abs(read[column] - true[column]).max() <= pitch / 2 + 1e-3
        np.testing.assert_allclose((read[column] - low) % pitch, pitch / 2)
