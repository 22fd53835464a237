"""From tracks to the vectors that the network reads."""

import numpy as np

from muonsight.identification.momentum_use import MomentumUse
from muonsight.identification.specimen import Specimen
from muonsight.rig.scans import Measured
from muonsight.tracking.deflection import deflections
from muonsight.tracking.tracks import Tracks

REFERENCE_MOMENTUM = 3000.0  # MeV/c
_WHOLE_WAY = 0.9  # share of the object's depth that a muon must cross, as its path is no input


def scaled_angles(tracks: Tracks, specimen: Specimen, momentum: MomentumUse) -> Measured:
    """Equation 2, θ p / p₀, for the muons that go right through the object."""
    tracks = tracks[np.flatnonzero(specimen.depths_crossed(tracks) >= _WHOLE_WAY * specimen.depth)]
    angles = np.hypot(*deflections(tracks, specimen.solid.center[2]).angle)
    if momentum.kind != "none":
        angles *= momentum.encode(tracks, specimen.scene)[1] / REFERENCE_MOMENTUM
    return tracks.rows, angles


def as_vector(angles: np.ndarray, length: int) -> np.ndarray:
    """A scan's angles in rising order; with more or fewer than `length`, so many quantiles."""
    places = (np.arange(length) + 0.5) * len(angles) / length - 0.5
    return np.interp(places, np.arange(len(angles)), np.sort(angles)).astype(np.float32)


def dealt(angles: np.ndarray, scans: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Vectors of muons drawn at random. Muons are independent, so any such group is a scan."""
    return np.sort(angles[rng.integers(len(angles), size=(scans, length), dtype=np.int32)], axis=1)
