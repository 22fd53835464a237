"""Each muon's momentum, from the spectrum and from what the rig tells of that muon."""

import numpy as np

from muonsight.forward.site import Site
from muonsight.physics.constants import MUON_MASS
from muonsight.physics.scale_mixture import WEIGHTS, exact_mixture
from muonsight.tracking.momentum import momentum_labels
from muonsight.tracking.tracks import Tracks


def estimate_momentum(tracks: Tracks, site: Site) -> tuple[np.ndarray, np.ndarray]:
    """In MeV/c as it enters the gap, and the standard error of its logarithm.

    It leaves the muon's deflection out, so that it may weigh that deflection. With no energy lost,
    a mixture's scale is 1/(pβ)² times an independent tail, so their logarithms' moments subtract.
    """
    mixture = site.rig.mixture
    if mixture.exact:
        assert tracks.momentum is not None
        return tracks.momentum, np.zeros(len(tracks))
    (mean, variance), tail = _moments(mixture.octaves), _moments(exact_mixture().octaves[:1])
    p_beta, spread = 2 ** ((tail[0] - mean) / 2), np.sqrt((variance - tail[1]).clip(0))
    momentum = np.sqrt(p_beta * (p_beta + np.hypot(p_beta, 2 * MUON_MASS)) / 2)
    measured = tracks.momentum if tracks.momentum is not None else tracks.momentum_bin
    is_told = np.ones(len(tracks), bool) if measured is None else np.isfinite(measured)
    rows = mixture.rows[momentum_labels(tracks[is_told], site.stated).astype(int)]
    estimates = np.full((2, len(tracks)), np.nan)  # for a muon that stopped above its gauge
    estimates[:, is_told] = momentum[rows], spread[rows] * np.log(2) / 2
    return estimates[0], estimates[1]


def _moments(octaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance in each row, at the least loss."""
    nodes = octaves[:, 0].astype(float)
    mean = np.average(nodes, 1, WEIGHTS)
    return mean, np.average((nodes - mean[:, None]) ** 2, 1, WEIGHTS)
