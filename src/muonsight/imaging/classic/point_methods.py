"""`poca` and `mutea`: each muon gives its squared angle to the voxel of one vertex."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter

from muonsight.forward.lattice import Lattice, lattice_for
from muonsight.imaging.classic.angles import angle_limit, momentum_factors, plane_angles
from muonsight.imaging.classic.crossings import COUNT, add_crossings
from muonsight.imaging.classic.vertices import mutea_vertices, poca_vertices, vertex_columns
from muonsight.imaging.result import MRAD2_PER_CM, Reconstruction, Settings
from muonsight.rig.run import Run
from muonsight.runtime.compiled import kernel
from muonsight.runtime.errors import InputError
from muonsight.tracking.curves import NOWHERE, curve_columns, to_blocks
from muonsight.tracking.tracks import Tracks

_BRIGHT = 0.999  # the quantile that a threshold is a share of; the maximum is too noisy


def poca(run: Run, settings: Settings) -> Reconstruction:
    """Points of closest approach (Schultz et al. 2004)."""
    return _scattering_density(run, settings, poca_vertices, smoothing=0.0, threshold=0.0)


def mutea(run: Run, settings: Settings) -> Reconstruction:
    """The PoCA that MuTEA improves with its path: λ = Σ θ²/h over the N muons through a voxel."""
    return _scattering_density(run, settings, mutea_vertices, smoothing=0.7, threshold=0.01)


@kernel
def _add_at(totals: np.ndarray, voxels: np.ndarray, scores: np.ndarray) -> None:
    """np.add.at, which would hold up the other threads."""
    for muon in range(len(voxels)):
        totals[voxels[muon]] += scores[muon]


def _scattering_density(
    run: Run,
    settings: Settings,
    find_vertices: Callable[[np.ndarray, Lattice], np.ndarray],
    smoothing: float,
    threshold: float,
) -> Reconstruction:
    smoothing = smoothing if settings.smoothing is None else settings.smoothing
    threshold = threshold if settings.threshold is None else settings.threshold
    max_angle = settings.max_angle or angle_limit(run)
    scene, volume = run.scene, run.scene.region
    lattice = lattice_for(volume)

    def deposit(tracks: Tracks, crossings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = curve_columns(tracks, volume.center, volume.size[2])
        factors = momentum_factors(tracks, scene)
        # A filtered muon is moved away, and so counts neither in the sum nor in N.
        columns["x"][plane_angles(tracks).max(axis=0) * factors > max_angle] = NOWHERE
        blocks = to_blocks(columns)
        found = vertex_columns(find_vertices(blocks, lattice), len(tracks))
        scores = (found["angle"] * factors) ** 2 / found["length"]
        add_crossings(blocks, lattice, crossings)
        return found["voxel"], scores

    totals, muons = np.zeros(lattice.shape), np.zeros(lattice.shape, COUNT)
    for voxel, scores in run.count(deposit, muons):
        _add_at(totals.ravel(), voxel, scores)
    totals, muons = lattice.inside(totals), lattice.inside(muons)
    if not muons.any():
        raise InputError(
            f"{run.label}: no muon crosses the volume of {scene.label} and bends by less than "
            f"{max_angle:g} rad. Check the volume's place and max_angle, and that the hits and the "
            "scene use the same origin and unit."
        )

    density = totals / np.maximum(muons, 1) * MRAD2_PER_CM
    density[density < threshold * np.quantile(density[muons > 0], _BRIGHT)] = 0
    # Each voxel is weighted by its muons, so that a thinly covered edge adds no noise.
    weights = gaussian_filter(muons.astype(float), smoothing)
    density = gaussian_filter(density * muons, smoothing) / np.maximum(weights, 1e-30)
    choices = {"max_angle": max_angle, "smoothing": smoothing, "threshold": threshold}
    return Reconstruction(density, muons, "scattering density", "mrad^2/cm", choices)
