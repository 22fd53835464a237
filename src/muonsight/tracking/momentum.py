"""What a run's hits say of momentum, in the terms of the scale mixture."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from muonsight.physics.kinematics import kinetic_energy
from muonsight.physics.scale_mixture import Mixture, exact_mixture, spectrum_mixture
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, SLOPE, Tracks

MomentumKind = Literal["exact", "bins", "none"]


def mixture_for(kind: MomentumKind, scene: Scene) -> Mixture:
    if kind == "exact":
        return exact_mixture()
    edges = scene.detector.momentum_edges if kind == "bins" else ()
    return spectrum_mixture(scene.source.spectrum(), edges)


def scale_error(scene: Scene, kind: MomentumKind, edges: Sequence[float] = ()) -> float:
    """The error in ln(1/X0) that comes of the scene's `momentum_scale_error`.

    Scattering goes as 1/p². Bins have fixed `edges`, so only the momenta within each can be wrong.
    """
    error = scene.source.momentum_scale_error
    if kind != "bins":
        return 2 * error if kind == "none" else 0.0
    spectrum, shares = scene.source.spectrum(), np.linspace(0.005, 0.995, 200)
    logs = np.log(spectrum.quantiles(shares))
    bins, moved = (np.digitize(logs + shift, np.log(edges)) for shift in (0, error))
    means = np.bincount(bins, logs, len(edges) + 1) / np.bincount(bins, None, len(edges) + 1).clip(
        1
    )
    return 2 * abs(
        float(np.mean(logs + error - np.where(np.isin(moved, bins), means[moved], logs)))
    )


def momentum_labels(tracks: Tracks, mixture: Mixture) -> np.ndarray:
    """Each muon's kinetic energy if that is known, and otherwise its class in the mixture."""
    if tracks.momentum is not None:
        return kinetic_energy(tracks.momentum)
    cos_zenith = (1 + (tracks.lines[IN, :, SLOPE] ** 2).sum(axis=0)) ** -0.5
    classes = mixture.zenith_classes
    zenith = np.minimum(np.floor(classes * cos_zenith), classes - 1)
    return zenith if tracks.momentum_bin is None else zenith + classes * tracks.momentum_bin
