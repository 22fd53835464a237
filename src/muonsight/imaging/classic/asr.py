"""`asr`: angle statistics reconstruction (Stapleton et al. 2014, JINST 9 P11019).

A muon gives its two plane angles to every voxel whose centre is near both of its tracks, and a
voxel's score is a quantile of what it was given. Histograms stand in for the paper's lists.
"""

from functools import partial

import numpy as np
from numpy import float32 as f32

from muonsight.forward.lattice import Lattice, cell_number, in_cells, lattice_for
from muonsight.imaging.classic.angles import momentum_factors, plane_angles
from muonsight.imaging.classic.crossings import COUNT, count_crossings
from muonsight.imaging.result import Reconstruction, Settings
from muonsight.rig.run import Run
from muonsight.runtime.compiled import kernel
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.tracking.curves import (
    LANES,
    block_type,
    curve_columns,
    gap_at,
    incoming_at,
    to_blocks,
)
from muonsight.tracking.tracks import Tracks

QUANTILE = 0.75
REACH = 0.75  # voxels, level, between a centre and each track
MAX_VOXELS = 3_000_000  # each thread keeps a histogram for every voxel
_BINS, _LOWEST_OCTAVE, _PER_OCTAVE = 32, -16, 2  # of the angle in radians
_SCRATCH = block_type(["cell", "near"], np.uint32)


@kernel
def _deposit(
    blocks: np.ndarray, lattice: Lattice, scratches: np.ndarray, histograms: np.ndarray
) -> None:
    scratch, reach2 = scratches[0], f32(REACH**2)
    for layer in range(1, len(lattice.faces) - 2):
        height = (lattice.faces[layer] + lattice.faces[layer + 1]) * f32(0.5)
        counts = histograms[layer]
        for curves in blocks:
            # A centre within reach of both tracks is one of the four around their midpoint.
            for step_u, step_v in ((-0.5, -0.5), (-0.5, 0.5), (0.5, -0.5), (0.5, 0.5)):
                for i in range(LANES):
                    x, y = incoming_at(curves, i, height)
                    gap_x, gap_y = gap_at(curves, i, height)
                    u, v = in_cells(lattice, x + gap_x * f32(0.5), y + gap_y * f32(0.5))
                    du = np.floor(u + f32(step_u)) + f32(0.5) - u
                    dv = np.floor(v + f32(step_v)) + f32(0.5) - v
                    hu, hv = gap_x * f32(0.5) * lattice.per_mm, gap_y * f32(0.5) * lattice.per_mm
                    farther = (
                        du * du + dv * dv + hu * hu + hv * hv + f32(2) * abs(du * hu + dv * hv)
                    )
                    scratch.near[i] = farther < reach2
                    scratch.cell[i] = cell_number(
                        lattice,
                        min(u + du, f32(lattice.columns - 1)),
                        min(v + dv, f32(lattice.rows - 1)),
                    )
                for i in range(LANES):
                    counts[scratch.cell[i], np.uint32(curves.bin_x[i])] += scratch.near[i]
                    counts[scratch.cell[i], np.uint32(curves.bin_y[i])] += scratch.near[i]


def _add_batch(
    scene: Scene, lattice: Lattice, tracks: Tracks, histograms: np.ndarray
) -> np.ndarray:
    """Add the muons' angles to the histograms, and return their count in each voxel."""
    octaves = np.log2(plane_angles(tracks) * momentum_factors(tracks, scene) + 1e-30)
    bins = np.floor((octaves - _LOWEST_OCTAVE) * _PER_OCTAVE).clip(0, _BINS - 1)
    columns = curve_columns(tracks, scene.region.center, scene.region.size[2])
    blocks = to_blocks({"bin_x": bins[0], "bin_y": bins[1]} | columns)
    _deposit(blocks, lattice, np.empty(1, _SCRATCH), histograms)
    return count_crossings(blocks, lattice)


def asr(run: Run, settings: Settings) -> Reconstruction:
    volume = run.scene.region
    if np.prod(volume.shape) > MAX_VOXELS:
        raise InputError(
            f"{run.scene.label}: asr takes at most {MAX_VOXELS:,} voxels. Use a larger `voxel`."
        )
    lattice = lattice_for(volume)
    histograms = np.zeros((lattice.shape[0], lattice.columns * lattice.rows, _BINS), COUNT)
    crossings = run.count(partial(_add_batch, run.scene, lattice), histograms)
    muons = sum(crossings, np.zeros(lattice.shape, COUNT))
    scores = np.array([_quantile(layer) for layer in histograms]).reshape(lattice.shape) * 1000
    name = f"{QUANTILE:.0%} quantile of the plane angle"
    return Reconstruction(
        lattice.inside(scores),
        lattice.inside(muons),
        name,
        "mrad",
        {"quantile": QUANTILE, "reach": REACH},
    )


def _quantile(counts: np.ndarray) -> np.ndarray:
    """The quantile of each row's histogram, interpolated within its bin; 0 for an empty one."""
    running = np.cumsum(counts, axis=1)
    wanted = QUANTILE * running[:, -1:]
    filled = ((wanted - (running - counts)) / np.maximum(counts, 1e-9)).clip(0, 1).sum(axis=1)
    return np.where(filled > 0, 2 ** (_LOWEST_OCTAVE + filled / _PER_OCTAVE), 0)
