"""The prior of `map`: matter comes in even pieces with sharp faces.

It is total variation of √λ, with a weight on each face between two cells that fades as the jump
there grows. The jump is averaged along the face first. A real surface is then almost free, so its
contrast does not shrink, while a lone speck pays in full. Arrays here are flattened lattices.
"""

import numpy as np
from numpy import float32 as f32

from muonsight.compiled import inline, kernel

_KNEE, _RELATIVE_KNEE = 1.1, 0.06  # jumps in √(1/m) beyond which a weight fades
_DENSEST = 24.0  # √(1/m): osmium is 18.4, and the rest allows for a wrong momentum scale
_DUAL_STEP = 0.22  # stable below 1/3
_NEXT_LAYER = 0.5  # a level face also frees its neighbours by this share, so that it can move


class EdgePrior:
    """The weights, and the dual variables of Chambolle's proximal step."""

    def __init__(self, shape: tuple[int, int, int], dense: float) -> None:
        """At the √λ of `dense` a weight is halved, as the data's pull and noise are weaker."""
        self.dense = dense
        self.strides = (1, shape[2], shape[1] * shape[2])  # to the next cell in y, x and z
        self.cells = shape[0] * self.strides[2]
        self.weights = np.zeros((3, self.cells), f32)
        # One layer of zeros in front stands for the faces before the first cells.
        self.pulls = np.zeros((3, self.strides[2] + self.cells), f32)

    def reweigh(self, roots: np.ndarray, axis: int, weight: float, stiffness: float) -> None:
        """Set the weights of the faces across one axis (y, x or z) from the present image.

        `stiffness` raises the weight and narrows the knee with it. That flattens more noise, but
        pulls no harder on the faces that have formed.
        """
        y, x, z = self.strides
        smooth = roots
        for stride in ((x, z, z), (y, z, z), (y, x))[axis]:
            smoother = smooth.copy()
            _average(smooth, smooth[stride:], smooth[2 * stride :], smoother[stride:])
            smooth = smoother
        stride = self.strides[axis]
        padded = np.zeros(self.cells + 2 * stride, f32)
        _jumps(smooth, smooth[stride:], f32(stiffness), padded[stride:])
        spread = f32(_NEXT_LAYER if axis == 2 else 0)
        weights = self.weights[axis]
        _fade(
            padded, padded[stride:], padded[2 * stride :], spread, f32(weight * stiffness), weights
        )
        _ease(smooth, smooth[stride:], f32(self.dense), weights)

    def pull(self, target: np.ndarray, steps: np.ndarray, cells: range, roots: np.ndarray) -> None:
        """Move some cells from where the data put them towards their neighbours."""
        _pull(target, steps, self.pulls, self.strides, cells.start, cells.stop, roots)

    def tighten(self, roots: np.ndarray, steps: np.ndarray, cells: range) -> None:
        """Raise the pull across each face of some cells by its jump, up to the face's weight."""
        for axis, stride in enumerate(self.strides):
            here = slice(cells.start, min(cells.stop, self.cells - stride))
            there = slice(here.start + stride, None)
            pulls = self.pulls[axis, self.strides[2] :]
            _tighten(
                roots[here],
                roots[there],
                steps[here],
                steps[there],
                self.weights[axis, here],
                pulls[here],
            )


@kernel
def _average(before: np.ndarray, here: np.ndarray, after: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(after)):
        out[i] = (before[i] + here[i] + after[i]) * f32(1 / 3)


@kernel
def _jumps(here: np.ndarray, there: np.ndarray, stiffness: f32, out: np.ndarray) -> None:
    for i in range(len(there)):
        knee = f32(_KNEE) + f32(_RELATIVE_KNEE) * (here[i] + there[i])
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
def _ease(here: np.ndarray, there: np.ndarray, dense: f32, weights: np.ndarray) -> None:
    for i in range(len(there)):
        weights[i] /= f32(1) + min(here[i], there[i]) / dense


@inline
def _both_faces(pulls: np.ndarray, start: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    return pulls[start:], pulls[start - stride :]


@kernel
def _pull(
    target: np.ndarray,
    steps: np.ndarray,
    pulls: np.ndarray,
    strides: tuple[int, int, int],
    start: int,
    stop: int,
    roots: np.ndarray,
) -> None:
    north, south = _both_faces(pulls[0], strides[2] + start, strides[0])
    east, west = _both_faces(pulls[1], strides[2] + start, strides[1])
    up, down = _both_faces(pulls[2], strides[2] + start, strides[2])
    target, steps, roots = target[start:stop], steps[start:stop], roots[start:stop]
    for i in range(len(roots)):
        force = north[i] - south[i] + east[i] - west[i] + up[i] - down[i]
        roots[i] = min(max(target[i] + steps[i] * force, f32(0)), f32(_DENSEST))


@kernel
def _tighten(
    here: np.ndarray,
    there: np.ndarray,
    steps_here: np.ndarray,
    steps_there: np.ndarray,
    weights: np.ndarray,
    pulls: np.ndarray,
) -> None:
    for i in range(len(here)):
        pull = pulls[i] + (there[i] - here[i]) * f32(_DUAL_STEP) / (steps_here[i] + steps_there[i])
        pulls[i] = min(max(pull, -weights[i]), weights[i])
