"""Momentum for free: how far from straight a muon's hits are on each side of the volume."""

import numpy as np
from scipy.linalg import null_space

from muonsight.physics.gauges import Kinks
from muonsight.physics.scattering import tail_mixture, typical_variance
from muonsight.scene.model import Scene
from muonsight.tracking.deflection import side_matter
from muonsight.tracking.tracks import IN, OUT, Tracks

CLASSES = 13
_STEP = 2.3  # between two classes' squared residuals
_FINEST = 0.02  # mm: no scene describes its planes well enough to read smaller kinks
_SLOW, _FAST = 500.0, 30_000.0  # MeV/c


def _kicks(scene: Scene, side: int) -> tuple[float, ...]:
    """Of each independent residual of a side, as `Kinks` has them."""
    planes = np.take(scene.detector.planes, scene.sides[side])
    if len(planes) < 3:
        return ()
    contrasts = null_space([np.ones_like(planes), planes - planes.mean()]).T
    covariance = np.zeros((len(contrasts),) * 2)
    for matter, heights, lengths in side_matter(scene, side):
        levers = contrasts @ np.maximum(heights - planes[:, None], 0)
        # Highland's logarithm is that of as much matter as bends the track.
        shares = (levers**2).sum(axis=0)
        if shares.any():
            length = np.array([(lengths @ shares) ** 2 / (lengths @ shares**2)])
            covariance += (levers * lengths) @ levers.T * typical_variance(matter, length) / length
    return tuple(np.linalg.eigvalsh(covariance).tolist())


def _noise(scene: Scene) -> float:
    return float(np.mean(scene.detector.sigmas**2))


def kinks_tell(scene: Scene) -> bool:
    """Whether a slow muon's kinks stand out from the planes' noise."""
    largest = max([*_kicks(scene, IN), *_kicks(scene, OUT)], default=0.0)
    return largest / _SLOW**2 > _noise(scene) + _FINEST**2 * 10


def kink_edges(scene: Scene) -> tuple[float, ...]:
    """Squared residuals in mm², from about those of the fastest muons up."""
    kicks = np.array([*_kicks(scene, IN), *_kicks(scene, OUT)])
    least = (max(_noise(scene), _FINEST**2) + kicks / _FAST**2).sum()
    return tuple((least * _STEP ** np.arange(CLASSES - 2)).tolist())


def kink_classes(tracks: Tracks, edges: tuple[float, ...]) -> np.ndarray:
    if tracks.kinks is None:
        return np.zeros(len(tracks), int)
    return np.where(np.isnan(tracks.kinks), 0, 1 + np.digitize(tracks.kinks, edges))


def kink_gauge(scene: Scene, edges: tuple[float, ...], noise: float, glitches: float) -> Kinks:
    """`noise` is a factor on the variance of a hit."""
    inner = max(len(scene.detector.planes) - 4, 1) * scene.detector.thickness
    layers = [(scene.detector.matter, inner)] + [
        (slab.matter, float(np.ptp(slab.bounds[:, 2])))
        for slab in scene.slabs(IN) + scene.slabs(OUT)
    ]
    thickest = max(layers, key=lambda layer: layer[1] / layer[0].radiation_length)
    multiples, weights = tail_mixture(*thickest)
    kicks, tails = (_kicks(scene, IN), _kicks(scene, OUT)), (tuple(multiples), tuple(weights))
    return Kinks(edges, noise * _noise(scene) + 1e-8, kicks, tails, glitches)
