"""The one projector: sums of 1/X0 along each path, and their adjoint.

With t the height above the volume's centre, the forward projection gives ∫λ dz, ∫λt dz and ∫λt² dz.
Its adjoint adds a quadratic in t back along the path. No matrix is stored. The image is held as
√λ, with λ in 1/m, and the sums are in radiation lengths.

A path is sampled where it crosses each face between layers, and that point stands for the half
layer on either side. Sampling mid-layer instead would let a muon clip a block's top edge and see
only air, which a fit answers by growing the block.
"""

import numpy as np
from numpy import float32 as f32

from muonsight.compiled import inline, kernel
from muonsight.imaging.lattice import Lattice, cell_number, in_cells
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.typical_matter import loss_rate
from muonsight.tracking.curves import LANES, Block, block_type, position

MOMENT_FIELDS = ("zeroth", "first", "second", "loss")
MOMENTS = block_type(MOMENT_FIELDS)  # `loss` is the energy lost, in MeV
_SCRATCH = np.dtype([("cell", np.uint32, (LANES,)), ("value", np.float32, (LANES,))])
_GROUP = 16  # blocks that visit a layer together, while it is in the cache


@inline
def _half_layer(lattice: Lattice, layer: int, face: int) -> tuple[f32, f32, f32]:
    """The thickness, mean t and mean t² of the half of a layer that touches a face."""
    low, high = lattice.faces[layer], lattice.faces[layer + 1]
    thickness = (high - low) * f32(0.5)
    height = ((low + high) * f32(0.5) + lattice.faces[face]) * f32(0.5)
    return thickness, height, height * height + thickness * thickness / f32(12)


@inline
def _trace(curves: Block, lattice: Lattice, height: f32, scratch: Block) -> None:
    for i in range(LANES):
        scratch.cell[i] = cell_number(lattice, *in_cells(lattice, *position(curves, i, height)))


@inline
def _gather(
    cells: np.ndarray, thickness: f32, t: f32, t2: f32, scratch: Block, sums: Block
) -> None:
    for i in range(LANES):
        scratch.value[i] = cells[scratch.cell[i]]
    for i in range(LANES):
        root = scratch.value[i]
        crossed = root * root * (thickness / f32(MM_PER_M))
        sums.zeroth[i] += crossed
        sums.first[i] += crossed * t
        sums.second[i] += crossed * t2
        sums.loss[i] += loss_rate(root) * thickness


@inline
def _scatter(
    cells: np.ndarray, thickness: f32, t: f32, t2: f32, scratch: Block, weights: Block
) -> None:
    for i in range(LANES):
        quadratic = weights.zeroth[i] + weights.first[i] * t + weights.second[i] * t2
        scratch.value[i] = quadratic * (thickness / f32(MM_PER_M))
    for i in range(LANES):
        cells[scratch.cell[i]] += scratch.value[i]


@kernel
def _forward(
    blocks: np.ndarray,
    chosen: np.ndarray,
    lattice: Lattice,
    roots: np.ndarray,
    scratches: np.ndarray,
    moments: np.ndarray,
) -> None:
    scratch = scratches[0]
    for start in range(0, len(chosen), _GROUP):
        for face in range(len(lattice.faces)):
            for slot in range(start, min(start + _GROUP, len(chosen))):
                _trace(blocks[chosen[slot]], lattice, lattice.faces[face], scratch)
                for layer in range(max(face - 1, 0), min(face + 1, len(roots))):
                    _gather(
                        roots[layer], *_half_layer(lattice, layer, face), scratch, moments[slot]
                    )


def forward(
    blocks: np.ndarray, chosen: np.ndarray, lattice: Lattice, roots: np.ndarray
) -> np.ndarray:
    """The moments of an image of √λ along the paths of the chosen blocks."""
    moments = np.zeros(len(chosen), MOMENTS)
    _forward(blocks, chosen, lattice, roots.reshape(len(roots), -1), np.empty(1, _SCRATCH), moments)
    return moments


@kernel
def _back(
    blocks: np.ndarray,
    chosen: np.ndarray,
    lattice: Lattice,
    weights: np.ndarray,
    first_layer: int,
    last_layer: int,
    scratches: np.ndarray,
    out: np.ndarray,
) -> None:
    scratch = scratches[0]
    for start in range(0, len(chosen), _GROUP):
        for face in range(first_layer, last_layer + 1):
            for slot in range(start, min(start + _GROUP, len(chosen))):
                _trace(blocks[chosen[slot]], lattice, lattice.faces[face], scratch)
                for layer in range(max(face - 1, first_layer), min(face + 1, last_layer)):
                    _scatter(out[layer], *_half_layer(lattice, layer, face), scratch, weights[slot])


def back(
    blocks: np.ndarray,
    chosen: np.ndarray,
    lattice: Lattice,
    weights: np.ndarray,
    layers: range,
    out: np.ndarray,
) -> None:
    """Add to some layers of `out` the derivative, in each cell's λ, of Σ weights × moments.

    Threads share the work by layers, so that each cell's sum is made in one order.
    """
    flat = out.reshape(len(out), -1)
    _back(blocks, chosen, lattice, weights, layers.start, layers.stop, np.empty(1, _SCRATCH), flat)
