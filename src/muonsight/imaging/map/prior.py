"""The prior of `map`: matter comes in even pieces with sharp faces.

It is total variation of √λ, with a weight on each face between two cells that fades as the jump
there grows. The jump is averaged along the face first. A real surface is then almost free, so its
contrast does not shrink, while a lone speck pays in full.

Each weight follows the noise in the muons' pull on the cells beside it, so the prior flattens as
much as it must and no more: faint contrast deep in thick matter is kept. Arrays here are flattened
lattices.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from scipy.ndimage import grey_opening, uniform_filter

from muonsight.runtime.compiled import inline, kernel

_KNEE, _RELATIVE_KNEE = 1.1, 0.06  # jumps in √(1/m) beyond which a weight fades
_DENSEST = 24.0  # √(1/m): osmium is 18.4, and the rest allows for a wrong momentum scale
_LIGHT = 1.5  # √(1/m): the noise in an empty cell is that of making it about this dense
_MEMORY = 3  # estimates of the noise that are averaged
_PATCH = 4  # cells
WIDE = 0.5  # of the volume's width
_ENDLESS = 0.9  # of a layer: matter that covers so much has no rim in sight
_FAINT = 0.3  # √(1/m)
_DUAL_STEP = 0.22  # stable below 1/3
_NEXT_LAYER = 0.5  # a level face also frees its neighbours by this share, so that it can move


class EdgePrior(NamedTuple):
    """The weights, and the dual variables of Chambolle's proximal step."""

    weights: np.ndarray  # (across y, x or z; cell)
    pulls: np.ndarray  # the same, after a layer of zeros for the faces before the first cells
    strides: tuple[int, int, int]  # to the next cell in y, x and z
    noise: np.ndarray  # in the slope of the whole run's cost in each cell's √λ


def edge_prior(shape: tuple[int, int, int]) -> EdgePrior:
    layers, layer = shape[0], shape[1] * shape[2]
    weights, pulls = (np.zeros((3, count * layer), f32) for count in (layers, layers + 1))
    return EdgePrior(weights, pulls, (1, shape[2], layer), np.zeros(layers * layer, f32))


def follow_noise(
    prior: EdgePrior, information: np.ndarray, roots: np.ndarray, split: int, earlier: int
) -> None:
    """Average in an estimate from the `information` on each cell's λ, after some `earlier` ones."""
    side = 2 * split + 1
    squares = uniform_filter(information * 4 * (roots**2 + f32(_LIGHT**2)), (1, side, side))
    before = prior.noise**2
    prior.noise[:] = np.sqrt(
        before + (squares.ravel().clip(0) - before) / min(earlier + 1, _MEMORY)
    )


def reweigh(
    prior: EdgePrior, roots: np.ndarray, axis: int, weight: float, stiffness: float
) -> None:
    """Set the weights of the faces across one axis (y, x or z) from the present image.

    `stiffness` raises the weight and narrows the knee with it. That flattens more noise, but
    pulls no harder on the faces that have formed.
    """
    y, x, z = prior.strides
    smooth = roots
    for stride in ((x, z, z), (y, z, z), (y, x))[axis]:
        smoother = smooth.copy()
        _average(smooth, smooth[stride:], smooth[2 * stride :], smoother[stride:])
        smooth = smoother
    stride, weights = prior.strides[axis], prior.weights[axis]
    padded = np.zeros(len(roots) + 2 * stride, f32)
    _jumps(smooth, smooth[stride:], f32(stiffness), padded[stride:])
    spread = f32(_NEXT_LAYER if axis == 2 else 0)
    _fade(padded, padded[stride:], padded[2 * stride :], spread, f32(weight * stiffness), weights)
    _scale(prior.noise, prior.noise[stride:], weights)


def pooled(roots: np.ndarray) -> np.ndarray:
    """Means over level patches of a lattice's cells."""
    for axis in (1, 2):
        firsts = np.arange(0, roots.shape[axis], _PATCH)
        counts = np.diff(firsts, append=roots.shape[axis]).astype(f32)
        roots = np.add.reduceat(roots, firsts, axis=axis) / np.expand_dims(counts, (0, 3 - axis))
    return roots


def free_wide_faces(prior: EdgePrior, roots: np.ndarray, least: float) -> None:
    """Leave the level faces of wide matter only the share `least` of their weight.

    Muons fix its depth only at its rim, and against the full weight they could not gather a thin
    plate. A compact or an endless body keeps the full weight, or it would collapse into sheets.
    """
    coarse = pooled(abs(roots))
    wide = grey_opening(coarse, (1, *(max(round(WIDE * n), 2) for n in coarse.shape[1:])))
    endless = np.quantile(coarse, 1 - _ENDLESS, axis=(1, 2), keepdims=True)
    endless[:2] = endless[-2:] = 0  # outside the volume, any sheet is welcome
    coarse, wide = (np.maximum(each[1:], each[:-1]) for each in (coarse, wide))
    held = (coarse - wide + np.minimum(endless[1:], endless[:-1])) / (coarse + f32(_FAINT))
    shares = (least + (1 - least) * held.clip(0, 1) ** 2).repeat(_PATCH, 1).repeat(_PATCH, 2)
    _, columns, rows = roots.shape
    prior.weights[2].reshape(roots.shape)[:-1] *= shares[:, :columns, :rows]


@kernel
def _average(before: np.ndarray, here: np.ndarray, after: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(after)):
        out[i] = (before[i] + here[i] + after[i]) * f32(1 / 3)


@kernel
def _jumps(here: np.ndarray, there: np.ndarray, stiffness: f32, out: np.ndarray) -> None:
    for i in range(len(there)):
        knee = f32(_KNEE) + f32(_RELATIVE_KNEE) * abs(here[i] + there[i])
        out[i] = stiffness * abs(there[i] - here[i]) / knee


@kernel
def _fade(
    before: np.ndarray,
    here: np.ndarray,
    after: np.ndarray,
    spread: f32,
    weight: f32,
    out: np.ndarray,
) -> None:
    for i in range(len(out)):
        softness = f32(1) + max(here[i], spread * max(before[i], after[i]))
        out[i] = weight / (softness * softness * softness)


@kernel
def _scale(here: np.ndarray, there: np.ndarray, weights: np.ndarray) -> None:
    for i in range(len(there)):
        weights[i] *= min(here[i], there[i])
    weights[len(there) :] = 0


@inline
def cells_of(prior: EdgePrior, layer: int, shift: int) -> slice:
    """One layer of a flattened lattice, moved on by `shift` cells."""
    return slice(layer * prior.strides[2] + shift, (layer + 1) * prior.strides[2] + shift)


@inline
def _both_faces(prior: EdgePrior, axis: int, layer: int) -> tuple[np.ndarray, np.ndarray]:
    pulls, stride = prior.pulls[axis], prior.strides[axis]
    return pulls[cells_of(prior, layer + 1, 0)], pulls[cells_of(prior, layer + 1, -stride)]


@inline
def pull(
    prior: EdgePrior,
    layer: int,
    target: np.ndarray,
    steps: np.ndarray,
    base: np.ndarray,
    roots: np.ndarray,
) -> None:
    """Move a layer's cells from where the data put them towards their neighbours.

    `roots` are counted from `base`. It reads the pulls of this layer and of the one below.
    """
    north, south = _both_faces(prior, 0, layer)
    east, west = _both_faces(prior, 1, layer)
    up, down = _both_faces(prior, 2, layer)
    own = cells_of(prior, layer, 0)
    target, steps, base, roots = target[own], steps[own], base[own], roots[own]
    for i in range(len(roots)):
        force = north[i] - south[i] + east[i] - west[i] + up[i] - down[i]
        roots[i] = min(max(target[i] + steps[i] * force, -base[i]), f32(_DENSEST))


@inline
def tighten(prior: EdgePrior, layer: int, steps: np.ndarray, roots: np.ndarray) -> None:
    """Raise the pull across each face of a layer's cells by its jump, up to the face's weight.

    It reads the cells of this layer and of the one above.
    """
    for axis, stride in enumerate(prior.strides):
        own, beyond = cells_of(prior, layer, 0), cells_of(prior, layer, stride)
        here, there, steps_here, steps_there = roots[own], roots[beyond], steps[own], steps[beyond]
        weights, pulls = prior.weights[axis][own], _both_faces(prior, axis, layer)[0]
        for i in range(len(there)):
            rise = (there[i] - here[i]) * f32(_DUAL_STEP) / (steps_here[i] + steps_there[i])
            pulls[i] = min(max(pulls[i] + rise, -weights[i]), weights[i])
