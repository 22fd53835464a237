"""`bca`: the binned clustering algorithm (Thomay et al. 2013, JINST 8 P10013).

Dense matter makes hard scatters that lie close together. Among the n most scattered muons with a
vertex in a voxel, each pair has the metric distance/(θ₁θ₂), and the paper's discriminator is the
median of its logarithm. The score here is the inverse of that median, so that dense is bright.
"""

import numpy as np

from muonsight.forward.lattice import lattice_for
from muonsight.imaging.classic.angles import momentum_factors
from muonsight.imaging.classic.crossings import COUNT, add_crossings
from muonsight.imaging.classic.vertices import poca_vertices, vertex_columns
from muonsight.imaging.result import MRAD2_PER_CM, Reconstruction, Settings
from muonsight.rig.run import Run
from muonsight.runtime.compiled import kernel
from muonsight.tracking.curves import curve_columns, to_blocks
from muonsight.tracking.tracks import Tracks

_FEWEST, _MOST = 3, 12  # muons compared in a voxel
_ANGLE = 3  # a kept vertex is x, y, z and its angle
_VOXELS_AT_ONCE = 2**10


@kernel
def _keep_hardest(
    voxels: np.ndarray,
    vertices: np.ndarray,
    counts: np.ndarray,
    softest: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Insert each vertex into its voxel's list, which is sorted by falling angle."""
    for muon, voxel in enumerate(voxels):
        counts[voxel] += 1
        if vertices[_ANGLE, muon] <= softest[voxel]:
            continue
        ranked, rank = kept[voxel], _MOST - 1
        while rank > 0 and ranked[rank - 1, _ANGLE] < vertices[_ANGLE, muon]:
            for field in range(4):
                ranked[rank, field] = ranked[rank - 1, field]
            rank -= 1
        for field in range(4):
            ranked[rank, field] = vertices[field, muon]
        softest[voxel] = ranked[-1, _ANGLE]


def bca(run: Run, settings: Settings) -> Reconstruction:
    scene, volume = run.scene, run.scene.region
    lattice = lattice_for(volume)

    def locate(tracks: Tracks, crossings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = to_blocks(curve_columns(tracks, volume.center, volume.size[2]))
        found = vertex_columns(poca_vertices(blocks, lattice), len(tracks))
        angles = found["angle"] * momentum_factors(tracks, scene)
        add_crossings(blocks, lattice, crossings)
        return found["voxel"], np.array([found["x"], found["y"], found["z"], angles])

    muons, counts = np.zeros((2, *lattice.shape), COUNT)
    softest, kept = np.zeros(counts.size, np.float32), np.zeros((counts.size, _MOST, 4), np.float32)
    for voxels, vertices in run.count(locate, muons):
        _keep_hardest(voxels, vertices, counts.ravel(), softest, kept)

    # The median depends on n, so all voxels share one, and those with fewer vertices score 0.
    pairs_from = int(np.clip(np.quantile(lattice.inside(counts), 0.999) / 3, _FEWEST, _MOST))
    inside = lattice.inside(np.arange(counts.size).reshape(counts.shape))
    full, scores = inside[kept[inside, pairs_from - 1, _ANGLE] > 0], np.zeros(counts.size)
    for some in np.array_split(full, len(full) // _VOXELS_AT_ONCE + 1):
        scores[some] = _score(kept[some, :pairs_from], floor=1e-3 * volume.voxel) * MRAD2_PER_CM
    return Reconstruction(
        scores[inside],
        lattice.inside(muons),
        "clustering of hard scatters",
        "mrad^2/cm",
        {"muons_per_voxel": pairs_from},
    )


def _score(vertices: np.ndarray, floor: float) -> np.ndarray:
    by_field = np.ascontiguousarray(vertices.T)
    first, second = (by_field[:, side] for side in np.triu_indices(vertices.shape[1], 1))
    distances = np.sqrt(np.square(first[:_ANGLE] - second[:_ANGLE]).sum(axis=0)).clip(floor)
    # Sorting short rows is vectorised, and several times faster than np.median's selection.
    ranked = np.sort((first[_ANGLE] * second[_ANGLE] / distances).T.copy())
    return np.sqrt(ranked[:, (len(distances) - 1) // 2] * ranked[:, len(distances) // 2])
