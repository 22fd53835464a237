"""Plane scattering angles, brought to one momentum, and the filter on the largest."""

import numpy as np

from muonsight.physics.kinematics import kinetic_energy, p_beta
from muonsight.rig.run import Run
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, OUT, SLOPE, Tracks

REFERENCE_MOMENTUM = 3000.0  # MeV/c
_SAMPLE = 100_000
_KEPT_SHARE = 0.99
# Radians. A small object's muons may all lie in the top 1%, so the limit has a floor. With momentum
# it can be higher, as the slow muons then no longer swamp the sum.
_LOWEST_LIMIT, _LOWEST_LIMIT_WITH_MOMENTUM = 0.05, 0.15


def momentum_factors(tracks: Tracks, scene: Scene) -> np.ndarray:
    """What turns each muon's angle into that of a 3 GeV/c muon; 1 if its momentum is unknown."""
    momentum = tracks.momentum
    if tracks.momentum_bin is not None:
        medians = scene.source.spectrum().bin_medians(scene.detector.momentum_edges)
        momentum = medians.astype(np.float32)[tracks.momentum_bin.astype(int)]
    if momentum is None:
        return np.ones(len(tracks), np.float32)
    return p_beta(kinetic_energy(momentum)) / float(p_beta(kinetic_energy(REFERENCE_MOMENTUM)))


def plane_angles(tracks: Tracks) -> np.ndarray:
    """The size of each muon's deflection in the x-z and y-z planes: (x or y, muon)."""
    before, after = tracks.lines[IN, :, SLOPE], tracks.lines[OUT, :, SLOPE]
    return np.arctan2(np.abs(after - before), 1 + before * after)


def angle_limit(run: Run) -> float:
    """The plane angle above which a deflection is taken for a single hard scatter."""
    sample = run.sample(_SAMPLE)
    angles = plane_angles(sample) * momentum_factors(sample, run.scene)
    floor = _LOWEST_LIMIT if run.momentum == "none" else _LOWEST_LIMIT_WITH_MOMENTUM
    return max(float(np.quantile(angles, _KEPT_SHARE)), floor)
