"""What a run's hits say of momentum, in the terms of the scale mixture."""

from typing import Literal

import numpy as np

from muonsight.physics.kinematics import kinetic_energy
from muonsight.physics.scale_mixture import Mixture, exact_mixture, spectrum_mixture
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, SLOPE, Tracks

MomentumKind = Literal["exact", "bins", "none"]

_TYPICAL_EXIT = 1300.0  # MeV: the harmonic mean of pβ for sea-level muons behind an object


def mixture_for(kind: MomentumKind, scene: Scene) -> Mixture:
    if kind == "exact":
        return exact_mixture()
    edges = scene.detector.momentum_edges if kind == "bins" else ()
    return spectrum_mixture(scene.source.spectrum(), edges)


def momentum_labels(tracks: Tracks, mixture: Mixture) -> np.ndarray:
    """Each muon's kinetic energy if that is known, and otherwise its class in the mixture."""
    if tracks.momentum is not None:
        return kinetic_energy(tracks.momentum)
    cos_zenith = (1 + (tracks.lines[IN, :, SLOPE] ** 2).sum(axis=0)) ** -0.5
    classes = mixture.zenith_classes
    zenith = np.minimum(np.floor(classes * cos_zenith), classes - 1)
    return zenith if tracks.momentum_bin is None else zenith + classes * tracks.momentum_bin


def slowness(tracks: Tracks) -> np.ndarray:
    """About 1/pβ at the exit, in 1/MeV: how much each MeV that a muon lost matters to it."""
    if tracks.momentum is None:
        return np.full(len(tracks), 1 / _TYPICAL_EXIT, np.float32)
    return 1 / np.maximum(0.85 * tracks.momentum, _TYPICAL_EXIT / 10)
