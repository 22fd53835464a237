"""An image made of pieces, as a function of a few numbers for each.

A piece has one density. Its outline, and each of its cavities, keeps the shape that the image gave
it but can be stretched, by moving the six faces of its bounding box. On a lattice finer than the
image's, that places a face well within a voxel.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from muonsight.forward.lattice import Lattice
from muonsight.identification.bodies import Body
from muonsight.identification.objects import Piece

_MOST_CELLS = 30_000_000
_LAYERS_PER_PIECE = 16  # a partly filled layer distorts the second moment by 3/layers²
LEEWAY = 1.5  # voxels by which a face may move


def _edges_of(lattice: Lattice) -> list[np.ndarray]:
    """The cells' boundaries along z, x and y."""
    sides = ((lattice.low_x, lattice.columns), (lattice.low_y, lattice.rows))
    return [
        lattice.faces.astype(float),
        *(low + np.arange(count + 1) / lattice.per_mm for low, count in sides),
    ]


def _shares(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The share of each target cell that each source cell covers, given both sets of edges."""
    overlap = np.minimum.outer(target[1:], source[1:]) - np.maximum.outer(target[:-1], source[:-1])
    return (overlap.clip(0) / np.diff(target)[:, None]).astype(np.float32)


def _resampled(
    cells: np.ndarray, sources: Sequence[np.ndarray], targets: Sequence[np.ndarray]
) -> np.ndarray:
    for source, target in zip(sources, targets, strict=True):
        cells = np.tensordot(cells, _shares(source, target), (0, 1))
    return cells


def _finer(lattice: Lattice, pieces: Sequence[Piece]) -> Lattice:
    """Layers are cut near each top and bottom face, and cells are halved if there is room."""
    cuts = np.ones(lattice.shape[0], int)
    for part in (part for piece in pieces for part in (piece.outline, *piece.cavities)):
        for face in (part.box[0].start, part.box[0].stop):
            near = slice(max(face - 2, 0), face + 2)
            cuts[near] = cuts[near].clip(min(math.ceil(_LAYERS_PER_PIECE / part.layers), 4))
    room = _MOST_CELLS / (cuts.sum() * lattice.columns * lattice.rows)
    cuts, across = cuts if room >= 1 else np.ones_like(cuts), 2 if room >= 4 else 1
    levels = np.concatenate([[0], np.cumsum(np.repeat(1 / cuts, cuts))])
    # The rim keeps its width, so it becomes `across` cells wide.
    return lattice._replace(
        per_mm=lattice.per_mm * np.float32(across),
        columns=lattice.columns * across,
        rows=lattice.rows * across,
        faces=np.interp(levels, np.arange(len(lattice.faces)), lattice.faces).astype(np.float32),
    )


class ObjectModel:
    """Later bodies cover earlier ones, and all of them cover the fixed rest of the image."""

    def __init__(self, pieces: Sequence[Piece], rest: np.ndarray, lattice: Lattice) -> None:
        self.voxel = lattice.split / float(lattice.per_mm)
        self.lattice = _finer(lattice, pieces)
        self.edges, coarse = _edges_of(self.lattice), _edges_of(lattice)
        self.rest = _resampled(rest.astype(np.float32), coarse, self.edges)
        self.bodies = [self._body(piece, coarse) for piece in pieces]

    @property
    def firsts(self) -> np.ndarray:
        """Where each body's numbers start among all of them, which is with its density."""
        return np.cumsum([0, *(len(body.numbers) for body in self.bodies[:-1])])

    def _body(self, piece: Piece, coarse: list[np.ndarray]) -> Body:
        parts = [piece.outline, *piece.cavities]
        faces = [
            [edges[[side.start, side.stop]] for edges, side in zip(coarse, part.box, strict=True)]
            for part in parts
        ]
        reach = faces[0] + (LEEWAY + 0.5) * self.voxel * np.array([-1, 1])
        window = tuple(
            slice(
                max(np.searchsorted(edges, low) - 1, 0),
                min(np.searchsorted(edges, high), len(edges) - 1),
            )
            for edges, (low, high) in zip(self.edges, reach, strict=True)
        )
        numbers = np.r_[piece.density, np.ravel(faces)]
        return Body(parts, numbers, numbers.copy(), window)

    def _part(self, body: Body, index: int, faces: np.ndarray) -> np.ndarray:
        mask, faces = body.parts[index].mask, np.sort(faces)
        sources = [
            np.linspace(low, high, count + 1)
            for (low, high), count in zip(faces, mask.shape, strict=True)
        ]
        targets = [
            edges[side.start : side.stop + 1]
            for edges, side in zip(self.edges, body.window, strict=True)
        ]
        return _resampled(mask.astype(np.float32), sources, targets)

    def filling(self, body: Body, swell: float = 0) -> np.ndarray:
        """The share of each cell in the body's window that it fills, if `swell` mm wider."""
        outwards = swell * np.array([[0, 0], [-1, 1], [-1, 1]])
        outline = self._part(body, 0, body.faces[0] + outwards)
        cavities = [
            self._part(body, k, body.faces[k] - outwards) for k in range(1, len(body.parts))
        ]
        return (outline - sum(cavities)).clip(0, 1)

    def paint(self, swell: float = 0) -> tuple[np.ndarray, list[np.ndarray]]:
        """The image of λ, and what lay in each body's window before it was painted."""
        image, beneath = self.rest.copy(), []
        for body in self.bodies:
            beneath.append(image[body.window].copy())
            image[body.window] += self.filling(body, swell) * (body.density - beneath[-1])
        return image, beneath

    def derivatives(self, beneath: list[np.ndarray]) -> sparse.csr_array:
        """How each cell's λ changes with each number: (numbers of all bodies, cells)."""
        shown, rows = np.ones_like(self.rest), []
        cell_numbers = np.arange(shown.size, dtype=np.int32).reshape(shown.shape)
        for body, under in zip(self.bodies[::-1], beneath[::-1], strict=True):
            filling, cells = self.filling(body), cell_numbers[body.window]
            changes = [filling * shown[body.window]]
            contrast = (body.density - under) * shown[body.window]
            for index, axis, end in np.ndindex(body.faces.shape):
                nudge = np.zeros((3, 2))
                nudge[axis, end] = min(0.1 * self.voxel, np.ptp(body.faces[index, axis]) / 2)
                moved = [
                    self._part(body, index, body.faces[index] + sign * nudge) for sign in (1, -1)
                ]
                change = moved[0] - moved[1]
                change[np.abs(change) < 1e-4] = 0  # rounding, where the body is solid
                changes.append(change * contrast / ((2 if index == 0 else -2) * nudge[axis, end]))
            rows += [
                sparse.csr_array((change[used], cells[used], [0, used.sum()]), (1, shown.size))
                for change in changes[::-1]
                for used in [change != 0]
            ]
            shown[body.window] *= 1 - filling
        return sparse.vstack(rows[::-1], "csr")
