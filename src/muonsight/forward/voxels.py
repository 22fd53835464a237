"""The sums of an image along each path, and their adjoint. No matrix is stored.

The image is held as √λ, with λ = 1/X0 in 1/m. A negative root takes matter from the known objects.

A path is sampled twice in each layer, near its faces. With one sample in the middle a muon could
clip a block's top edge and see only air, which a fit answers by growing the block.
"""

import math

import numpy as np
from numpy import float32 as f32

from muonsight.forward.lattice import Lattice, cell_number, in_cells
from muonsight.forward.sums import SUMS, Powers, add_matter, matter_slopes
from muonsight.physics.typical_matter import loss_rate, power
from muonsight.runtime.compiled import inline, kernel
from muonsight.tracking.curves import LANES, Block, position

_SCRATCH = np.dtype([("cell", np.uint32, (LANES,)), ("value", np.float32, (LANES,))])
_SAMPLED = 0.75  # of the way from the middle of a layer to its face
# A group of blocks visits a slab of layers together. The group stays in the last-level cache, the
# slab in the second, and each block in the first while it crosses the slab.
_GROUP_BLOCKS, _SLAB_CELLS = 256, 2**17
# Per 1/m. A muon with a steeper slope is so slow that a trace of matter would flatten it.
_LINEAR = f32(0.03)
_MOST_TAKEN = f32(0.9)  # of the known matter along a path


@inline
def _slab_layers(lattice: Lattice) -> int:
    return max(_SLAB_CELLS // (lattice.columns * lattice.rows), 1)


@inline
def _half_layer(lattice: Lattice, half: int) -> tuple[f32, Powers]:
    """Where a half layer is sampled, and its ∫tⁿ dz."""
    low, high = lattice.faces[half // 2], lattice.faces[half // 2 + 1]
    middle, reach = (low + high) * f32(0.5), (high - low) * (f32(half % 2) - f32(0.5))
    t, dz, variance = middle + reach * f32(0.5), abs(reach), reach * reach / f32(12)
    powers = dz, dz * t, dz * (t * t + variance), dz * t * (t * t + f32(3) * variance)
    return middle + reach * f32(_SAMPLED), powers


@inline
def _trace(curves: Block, lattice: Lattice, height: f32, scratch: Block) -> None:
    for i in range(LANES):
        scratch.cell[i] = cell_number(lattice, *in_cells(lattice, *position(curves, i, height)))


@inline
def _read(cells: np.ndarray, scratch: Block) -> None:
    for i in range(LANES):
        scratch.value[i] = cells[scratch.cell[i]]


@inline
def _add_sums(powers: Powers, scratch: Block, sums: Block) -> None:
    for i in range(LANES):
        root, sign = abs(scratch.value[i]), f32(math.copysign(1, scratch.value[i]))
        add_matter(sums, i, sign * power(root)[0], sign * loss_rate(root)[0], powers)


@inline
def _leave_some(muons: Block, sums: Block) -> None:
    """Cells and solids are traced differently, and must not add up to less than nothing."""
    for i in range(LANES):
        share = _MOST_TAKEN * muons.thickness[i] / max(-sums.zeroth[i], f32(1e-12))
        share = min(share, f32(1))
        sums.zeroth[i] *= share
        sums.first[i] *= share
        sums.second[i] *= share
        sums.third[i] *= share
        share = min(_MOST_TAKEN * muons.loss[i] / max(-sums.loss[i], f32(1e-12)), f32(1))
        sums.loss[i] *= share
        sums.loss_first[i] *= share


@inline
def _add_slopes(
    cells: np.ndarray, powers: Powers, scratch: Block, slopes: Block, squared: bool
) -> None:
    for i in range(LANES):
        root, (by_power, by_loss) = abs(scratch.value[i]), matter_slopes(slopes, i, powers)
        scratch.value[i] = by_power * power(root)[1] + by_loss * loss_rate(root)[1]
    for i in range(LANES if squared else 0):
        square = scratch.value[i] * scratch.value[i]  # a layer's two halves go together
        scratch.value[i] = f32(2) * square / (f32(1) + square / _LINEAR**2)
    for i in range(LANES):
        cells[scratch.cell[i]] += scratch.value[i]


@kernel
def _forward(
    blocks: np.ndarray,
    chosen: np.ndarray,
    lattice: Lattice,
    roots: np.ndarray,
    scratches: np.ndarray,
    out: np.ndarray,
) -> None:
    scratch, slab = scratches[0], _slab_layers(lattice)
    for group in range(0, len(chosen), _GROUP_BLOCKS):
        for bottom in range(0, len(roots), slab):
            for slot in range(group, min(group + _GROUP_BLOCKS, len(chosen))):
                curves, sums = blocks[chosen[slot]], out[slot]
                for half in range(2 * bottom, 2 * min(bottom + slab, len(roots))):
                    sampled, powers = _half_layer(lattice, half)
                    _trace(curves, lattice, sampled, scratch)
                    _read(roots[half // 2], scratch)
                    _add_sums(powers, scratch, sums)
    for slot in range(len(chosen)):
        _leave_some(blocks[chosen[slot]], out[slot])


def forward(
    blocks: np.ndarray, chosen: np.ndarray, lattice: Lattice, roots: np.ndarray
) -> np.ndarray:
    """The `SUMS` of an image along the paths of the chosen blocks."""
    out = np.zeros(len(chosen), SUMS)
    _forward(blocks, chosen, lattice, roots.reshape(len(roots), -1), np.empty(1, _SCRATCH), out)
    return out


@kernel
def _back(
    blocks: np.ndarray,
    chosen: np.ndarray,
    lattice: Lattice,
    roots: np.ndarray,
    slopes: np.ndarray,
    first_layer: int,
    last_layer: int,
    squared: bool,
    scratches: np.ndarray,
    out: np.ndarray,
) -> None:
    scratch, slab = scratches[0], _slab_layers(lattice)
    for group in range(0, len(chosen), _GROUP_BLOCKS):
        for bottom in range(first_layer, last_layer, slab):
            for slot in range(group, min(group + _GROUP_BLOCKS, len(chosen))):
                for half in range(2 * bottom, 2 * min(bottom + slab, last_layer)):
                    sampled, powers = _half_layer(lattice, half)
                    _trace(blocks[chosen[slot]], lattice, sampled, scratch)
                    _read(roots[half // 2], scratch)
                    _add_slopes(out[half // 2], powers, scratch, slopes[slot], squared)


def back(
    blocks: np.ndarray,
    chosen: np.ndarray,
    lattice: Lattice,
    roots: np.ndarray,
    slopes: np.ndarray,
    layers: range,
    out: np.ndarray,
    squared: bool = False,
) -> None:
    """Add to some layers of `out` the derivative, in each cell's λ, of Σ slopes × sums.

    Threads share the work by layers, so that each cell's sum is made in one order. If `squared`,
    it adds the square of each muon's part, as far as that is linear.
    """
    roots, out, scratch = (
        roots.reshape(len(out), -1),
        out.reshape(len(out), -1),
        np.empty(1, _SCRATCH),
    )
    _back(blocks, chosen, lattice, roots, slopes, layers.start, layers.stop, squared, scratch, out)


@kernel
def _beyond(roots: np.ndarray, known: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        excess = (roots[i] - known[i]) * (roots[i] + known[i])
        out[i] = math.copysign(math.sqrt(abs(excess)), excess)


def beyond(roots: np.ndarray, known: np.ndarray | None) -> np.ndarray:
    """The roots of what an image has more than the `known` one."""
    if known is None:
        return roots
    out = np.empty_like(roots)
    _beyond(roots.ravel(), known.ravel(), out.ravel())
    return out
