"""What a run's hits say of momentum, in the terms of the scale mixture."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from muonsight.physics.gauges import Bins
from muonsight.physics.kinematics import kinetic_energy
from muonsight.physics.scale_mixture import ZENITHS
from muonsight.scene.detector import Detector
from muonsight.scene.model import Scene
from muonsight.tracking.kinks import kink_classes, kink_edges
from muonsight.tracking.tracks import IN, SLOPE, Tracks

MomentumKind = Literal["exact", "bins", "none"]  # a value for each muon, a bin, or neither
_FINE_EDGES = tuple(np.geomspace(25, 2e5, 72))  # MeV/c
_SPECTRUM_WIDTH = 1.0  # of ln p


def measured_bins(kind: MomentumKind, detector: Detector) -> Bins | None:
    """The gauge of a measured momentum, unless that is simply the muon's own as it enters."""
    resolution, below = detector.momentum_resolution, detector.momentum_measured == "below"
    if kind == "bins":
        return Bins(detector.momentum_edges, resolution, below)
    return Bins(_FINE_EDGES, resolution, below) if resolution or below else None


def scale_error(scene: Scene, kind: MomentumKind, edges: Sequence[float] = ()) -> float:
    """The error in ln(1/X0) that comes of the scene's `momentum_scale_error`.

    Scattering goes as 1/p². Bins have fixed `edges`, so only the momenta within each can be wrong.
    """
    error = scene.source.momentum_scale_error
    if kind == "none":
        return 2 * error
    resolution = scene.detector.momentum_resolution
    leaning = 2 * error * resolution**2 / (resolution**2 + _SPECTRUM_WIDTH**2)  # on the spectrum
    if kind == "exact":
        return leaning
    spectrum, shares = scene.source.spectrum(), np.linspace(0.005, 0.995, 200)
    logs = np.log(spectrum.quantiles(shares))
    bins, moved = (np.digitize(logs + shift, np.log(edges)) for shift in (0, error))
    means = np.bincount(bins, logs, len(edges) + 1) / np.bincount(bins, None, len(edges) + 1).clip(
        1
    )
    return leaning + 2 * abs(
        float(np.mean(logs + error - np.where(np.isin(moved, bins), means[moved], logs)))
    )


def momentum_labels(tracks: Tracks, scene: Scene) -> np.ndarray:
    """Each muon's label in a `Mixture`."""
    if tracks.momentum is not None:
        if not measured_bins("exact", scene.detector):
            return kinetic_energy(tracks.momentum)
        classes = np.digitize(tracks.momentum, _FINE_EDGES)
    elif tracks.momentum_bin is not None:
        classes = tracks.momentum_bin
    else:
        classes = kink_classes(tracks, kink_edges(scene))
    slopes, up = tracks.lines[IN, :, SLOPE], scene.up.astype(np.float32)
    cos_zenith = abs(up[2] - up[:2] @ slopes) * (1 + (slopes**2).sum(axis=0)) ** -0.5
    zenith = np.minimum(np.floor(ZENITHS * cos_zenith), ZENITHS - 1)
    return (zenith + ZENITHS * classes).astype(np.float32)
