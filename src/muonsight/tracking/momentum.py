"""What a run's hits say of momentum, in the terms of the scale mixture."""

import numpy as np

from muonsight.physics.kinematics import kinetic_energy
from muonsight.physics.scale_mixture import Mixture, exact_mixture, spectrum_mixture
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, SLOPE, Tracks


def mixture_for(tracks: Tracks, scene: Scene) -> Mixture:
    if tracks.momentum is not None:
        return exact_mixture()
    edges = () if tracks.momentum_bin is None else scene.detector.momentum_edges
    return spectrum_mixture(scene.source.spectrum(), edges)


def momentum_labels(tracks: Tracks, mixture: Mixture) -> np.ndarray:
    """Each muon's kinetic energy if that is known, and otherwise its class in the mixture."""
    if tracks.momentum is not None:
        return kinetic_energy(tracks.momentum)
    cos_zenith = (1 + (tracks.lines[IN, :, SLOPE] ** 2).sum(axis=0)) ** -0.5
    classes = mixture.zenith_classes
    zenith = np.minimum(np.floor(classes * cos_zenith), classes - 1)
    return zenith if tracks.momentum_bin is None else zenith + classes * tracks.momentum_bin
