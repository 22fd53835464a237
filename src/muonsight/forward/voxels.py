"""The one projector: sums of 1/X0 along each path, and their adjoint.

With t the height above the volume's centre, the forward projection gives ∫λ dz, ∫λt dz and ∫λt² dz.
Its adjoint adds a quadratic in t back along the path. No matrix is stored. The image is held as
√λ, with λ in 1/m, and the sums are in radiation lengths.

Going forward, λ is weighted by what changes scattering along one path: the matter's Z, and the
muon's slowing. The adjoint leaves those smooth factors out. Its mean at the true image is still 0.

A path is sampled twice in each layer, near its faces. With one sample in the middle a muon could
clip a block's top edge and see only air, which a fit answers by growing the block.
"""

import numpy as np
from numpy import float32 as f32

from muonsight.forward.lattice import Lattice, cell_number, in_cells
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.typical_matter import heaviness, loss_rate
from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.curves import LANES, Block, block_type, position

MOMENT_FIELDS = ("zeroth", "first", "second", "loss", "roots")
MOMENTS = block_type(MOMENT_FIELDS)  # `loss` is in MeV, and `roots` is ∫λ√λ dz
_SCRATCH = np.dtype([("cell", np.uint32, (LANES,)), ("value", np.float32, (LANES,))])
_SAMPLED = 0.75  # of the way from the middle of a layer to its face
# A group of blocks visits a slab of layers together. The group stays in the last-level cache, the
# slab in the second, and each block in the first while it crosses the slab.
_GROUP_BLOCKS, _SLAB_CELLS = 256, 2**17


@inline
def _slab_layers(lattice: Lattice) -> int:
    return max(_SLAB_CELLS // (lattice.columns * lattice.rows), 1)


@inline
def _half_layer(lattice: Lattice, half: int) -> tuple[f32, f32, f32, f32]:
    """Where a half layer is sampled, and its thickness, mean t and mean t²."""
    low, high = lattice.faces[half // 2], lattice.faces[half // 2 + 1]
    middle, reach = (low + high) * f32(0.5), (high - low) * (f32(half % 2) - f32(0.5))
    height = middle + reach * f32(0.5)
    return (
        middle + reach * f32(_SAMPLED),
        abs(reach),
        height,
        height * height + reach * reach / f32(12),
    )


@inline
def _trace(curves: Block, lattice: Lattice, height: f32, scratch: Block) -> None:
    for i in range(LANES):
        scratch.cell[i] = cell_number(lattice, *in_cells(lattice, *position(curves, i, height)))


@inline
def _gather(
    cells: np.ndarray, thickness: f32, t: f32, t2: f32, curves: Block, scratch: Block, sums: Block
) -> None:
    for i in range(LANES):
        scratch.value[i] = cells[scratch.cell[i]]
    for i in range(LANES):
        root = scratch.value[i]
        lost = loss_rate(root) * thickness
        # Layers are summed upwards, so the muon had more energy here by the loss so far.
        faster = f32(1) + (sums.loss[i] + lost * f32(0.5)) * curves.slowness[i]
        crossed = root * root * heaviness(root) * (thickness / f32(MM_PER_M)) / (faster * faster)
        sums.zeroth[i] += crossed
        sums.first[i] += crossed * t
        sums.second[i] += crossed * t2
        sums.roots[i] += crossed * root
        sums.loss[i] += lost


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
    scratch, slab = scratches[0], _slab_layers(lattice)
    for group in range(0, len(chosen), _GROUP_BLOCKS):
        for bottom in range(0, len(roots), slab):
            for slot in range(group, min(group + _GROUP_BLOCKS, len(chosen))):
                curves, sums = blocks[chosen[slot]], moments[slot]
                for half in range(2 * bottom, 2 * min(bottom + slab, len(roots))):
                    sampled, thickness, t, t2 = _half_layer(lattice, half)
                    _trace(curves, lattice, sampled, scratch)
                    _gather(roots[half // 2], thickness, t, t2, curves, scratch, sums)


def forward(
    blocks: np.ndarray, chosen: np.ndarray, lattice: Lattice, roots: np.ndarray, out: np.ndarray
) -> None:
    """Set `out` to the moments of an image of √λ along the paths of the chosen blocks."""
    out.view(np.float32)[:] = 0
    _forward(blocks, chosen, lattice, roots.reshape(len(roots), -1), np.empty(1, _SCRATCH), out)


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
    scratch, slab = scratches[0], _slab_layers(lattice)
    for group in range(0, len(chosen), _GROUP_BLOCKS):
        for bottom in range(first_layer, last_layer, slab):
            for slot in range(group, min(group + _GROUP_BLOCKS, len(chosen))):
                for half in range(2 * bottom, 2 * min(bottom + slab, last_layer)):
                    sampled, thickness, t, t2 = _half_layer(lattice, half)
                    _trace(blocks[chosen[slot]], lattice, sampled, scratch)
                    _scatter(out[half // 2], thickness, t, t2, scratch, weights[slot])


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
