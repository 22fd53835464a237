"""Muons scattered by plain NumPy, and the geometry that slow versions of the methods share."""

from dataclasses import dataclass

import numpy as np
from scenes import PLANES, rig
from straight_tracks import wide

MUON_MASS = 105.658
KICK = 15.0  # MeV: a plane angle's width is KICK/pβ × √(L/X0), as in Schultz et al. (2007)


def p_beta(momentum):
    return momentum**2 / np.hypot(momentum, MUON_MASS)


@dataclass(frozen=True)
class Grid:
    """A cube of voxels around the origin."""

    count: int
    voxel: float

    @property
    def half(self):
        return self.count * self.voxel / 2

    @property
    def shape(self):
        return (self.count,) * 3

    @property
    def scene(self):
        size = (2 * self.half,) * 3
        ideal = {"size": [3000, 3000], "thickness": 0, "self_check": False}
        return rig(voxel=self.voxel, size=size, resolution=0, detector=ideal)

    @property
    def centres(self):
        """(voxel, x y z)"""
        return (np.indices(self.shape).reshape(3, -1).T + 0.5) * self.voxel - self.half

    def heights(self, steps):
        """The middles of equal slices, from the top down."""
        return self.half * (1 - (2 * np.arange(steps) + 1) / steps)

    def number(self, points):
        """The voxel of each point (..., x y z), or −1 outside."""
        index = np.floor((points + self.half) / self.voxel).astype(int)
        inside = ((index >= 0) & (index < self.count)).all(axis=-1)
        return np.where(inside, index @ [self.count**2, self.count, 1], -1)


@dataclass(frozen=True)
class Line:
    """One track a muon, as (muon, x y z): its point at z = 0, and its step for 1 mm down."""

    point: np.ndarray
    step: np.ndarray

    def at(self, z):
        """(height, muon, x y z), for heights that are (height, 1) or (height, muon)."""
        return self.point - self.step * np.asarray(z)[..., None]

    @property
    def direction(self):
        return self.step / np.linalg.norm(self.step, axis=1, keepdims=True)

    def distance(self, points):
        return np.linalg.norm(np.cross(points - self.point, self.direction), axis=-1)


@dataclass(frozen=True)
class Muons:
    before: Line
    after: Line
    momentum: np.ndarray

    def hits(self):
        z = np.array(PLANES, float)[:, None]
        points = np.where(z[..., None] > 0, self.before.at(z), self.after.at(z))
        return wide(points.transpose(0, 2, 1)) | {"p": self.momentum}

    @property
    def to_3_gev(self):
        return p_beta(self.momentum) / p_beta(3000.0)

    @property
    def angle(self):
        return np.arcsin(
            np.linalg.norm(np.cross(self.before.direction, self.after.direction), axis=1)
        )

    @property
    def plane_angles(self):
        """(muon, x or y)"""
        return np.arctan(self.after.step[:, :2]) - np.arctan(self.before.step[:, :2])

    def closest_approach(self):
        points = []
        for a, u, b, v in zip(
            self.before.point, self.before.step, self.after.point, self.after.step, strict=True
        ):
            s, t = np.linalg.lstsq(np.c_[u, -v], b - a)[0]
            points.append((a + s * u + b + t * v) / 2)
        return np.array(points)


def scatter(grid, density, count, reach, seed=0):
    """Muons aimed within `reach` mm of the axis at both faces, through voxels of 1/X0 in 1/m."""
    rng, steps = np.random.default_rng(seed), 20 * grid.count
    momentum, dz = rng.uniform(2000, 6000, count), 2 * grid.half / steps
    top, bottom = rng.uniform(-reach, reach, (2, count, 2))
    point = np.c_[(top + bottom) / 2, np.zeros(count)]
    before = line = Line(point, np.c_[(bottom - top) / (2 * grid.half), -np.ones(count)])
    for z in grid.heights(steps):
        here, secant = line.at(z), np.linalg.norm(line.step, axis=1)
        lengths = np.append(density, 0)[grid.number(here)] * dz * secant / 1000
        width = KICK / p_beta(momentum) * np.sqrt(lengths)
        turn = np.cross(line.direction, rng.normal(size=(count, 3))) * width[:, None]
        step = (line.direction + turn) / -(line.direction + turn)[:, 2:]
        line = Line(here + step * z, step)
    return Muons(before, line, momentum)
