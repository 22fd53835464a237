"""The cells that paths are traced through, in mm from the volume's centre."""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.runtime.compiled import inline
from muonsight.scene.model import Scene
from muonsight.scene.volume import Volume


class Lattice(NamedTuple):
    """Arrays on it are indexed (layer, x, y), with the lowest layer first.

    A rim of cells surrounds the volume on all six sides, and takes whatever falls outside it.
    """

    low_x: f32  # the rim's outer corner
    low_y: f32
    per_mm: f32  # cells per mm in x and y
    columns: int
    rows: int
    faces: np.ndarray  # float32 heights of the layers' boundaries
    rim_layers: int
    split: int  # cells along each level edge of a voxel

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.faces) - 1, self.columns, self.rows

    @property
    def voxel_columns(self) -> int:
        """How many upright columns of voxels the volume has."""
        return (self.columns - 2) * (self.rows - 2) // self.split**2

    @property
    def voxel_count(self) -> int:
        return self.voxel_columns * (self.shape[0] - 2 * self.rim_layers)

    def inside(self, cells: np.ndarray) -> np.ndarray:
        """The part of an array that lies in the volume, indexed (x, y, z)."""
        return cells[self.rim_layers : -self.rim_layers, 1:-1, 1:-1].transpose(1, 2, 0)

    def filled(self, voxels: np.ndarray) -> np.ndarray:
        """An array on the lattice from one of the volume's voxels. The rim is left empty."""
        cells = np.zeros(self.shape, f32)
        self.inside(cells)[:] = voxels.repeat(self.split, 0).repeat(self.split, 1)
        return cells

    def voxel_means(self, cells: np.ndarray) -> np.ndarray:
        """An array averaged over each voxel of the volume, indexed (x, y, z)."""
        inside, split = self.inside(cells), self.split
        parts = (inside[u::split, v::split] for u in range(split) for v in range(split))
        return sum(parts, np.zeros(())) / split**2

    def centres(self, axis: int) -> np.ndarray:
        """Of its layers, columns or rows."""
        if not axis:
            return (self.faces[1:] + self.faces[:-1]) / 2
        return (self.low_x, self.low_y)[axis - 1] + (
            np.arange(self.shape[axis]) + 0.5
        ) / self.per_mm

    def coarser(self, split: int) -> "Lattice":
        """With voxels twice as large, each cut into `split`. An odd last layer stays as it is."""
        cell, rim = 1 / self.per_mm, self.rim_layers
        wider = 2 * cell * self.split / split
        columns, rows = (-(-(n - 2) * split // (2 * self.split)) + 2 for n in self.shape[1:])
        faces = np.r_[self.faces[:rim], self.faces[rim : -rim - 1 : 2], self.faces[-rim - 1 :]]
        corner = f32(self.low_x + cell - wider), f32(self.low_y + cell - wider)
        return Lattice(*corner, f32(1 / wider), columns, rows, faces, rim, split)


def lattice_for(volume: Volume, split: int = 1, rim: np.ndarray | None = None) -> Lattice:
    """The volume's voxels, each cut into `split` cells along x and along y.

    `rim` gives the thicknesses of the layers below and above, as (below or above, outwards).
    """
    rim = np.full((2, 1), volume.voxel) if rim is None else rim
    low, cell = -np.array(volume.size) / 2, volume.voxel / split
    faces = low[2] + volume.voxel * np.arange(volume.shape[2] + 1)
    faces = np.r_[faces[0] - np.cumsum(rim[0])[::-1], faces, faces[-1] + np.cumsum(rim[1])]
    columns, rows = (count * split + 2 for count in volume.shape[:2])
    corner = f32(low[0] - cell), f32(low[1] - cell)
    return Lattice(*corner, f32(1 / cell), columns, rows, faces.astype(f32), rim.shape[1], split)


def rim_to_planes(scene: Scene) -> np.ndarray:
    """Two layers below the volume and two above, to take up matter that lies outside it."""
    volume = scene.region
    bottom = volume.bounds[0, 2]
    gaps = np.array([bottom - scene.gap[1], scene.gap[0] - bottom - volume.shape[2] * volume.voxel])
    return np.outer(gaps.clip(1e-3 * volume.voxel), [0.5, 0.5])


@inline
def in_cells(lattice: Lattice, x: f32, y: f32) -> tuple[f32, f32]:
    """A level position in cell widths, held within the rim. NaN goes to the rim too."""
    u, v = (x - lattice.low_x) * lattice.per_mm, (y - lattice.low_y) * lattice.per_mm
    u, v = u if u > f32(0.5) else f32(0.5), v if v > f32(0.5) else f32(0.5)
    return min(u, f32(lattice.columns - 0.5)), min(v, f32(lattice.rows - 0.5))


@inline
def cell_number(lattice: Lattice, u: f32, v: f32) -> np.uint32:
    """The place, within a flattened layer, of a position from `in_cells`."""
    return np.uint32(np.int32(u) * np.int32(lattice.rows) + np.int32(v))


@inline
def layer_number(lattice: Lattice, height: f32) -> np.uint32:
    """The layer at a height, on a lattice of cubic cells."""
    layer = (height - lattice.faces[0]) * lattice.per_mm
    return np.uint32(
        np.int32(min(layer if layer > f32(0) else f32(0), f32(len(lattice.faces) - 2)))
    )
