"""The light goods of a load, as a smooth and coarse image. What is dense is left to `boxes`."""

import math
from dataclasses import replace

import numpy as np
from numpy import float32 as f32
from scipy.ndimage import gaussian_filter

from muonsight.forward import voxels
from muonsight.forward.bends import bend
from muonsight.forward.lattice import Lattice, lattice_for, rim_to_planes
from muonsight.forward.site import Site
from muonsight.forward.site_fit import fit_site
from muonsight.forward.view import View
from muonsight.imaging.data_term import DataTerm
from muonsight.runtime.threads import Team
from muonsight.scene.model import Scene
from muonsight.screening.muons import Muons
from muonsight.tracking.curves import LANES

_DENSEST, _START = 16.0**0.5, 1.0  # √(1/m): aluminium is 3.4, and loose steel about 4
_MUONS_A_COLUMN, _CELLS_A_SIDE = 100, (6, 24)
_STEPS, _RATES, _SMOOTHING = 24, (0.5, 0.1), 0.7  # the last in cells
_THIN = 1.5  # radiation lengths: behind more, what the image lacks would pass for electrons
_SUBSET, _FOR_SITE = 60, 6000  # muons: for each column in a step, and in all


class Goods:
    """An image of √λ, which each `fit` goes on from."""

    def __init__(self, scene: Scene, muons: int, team: Team) -> None:
        volume, self.team = scene.region, team
        across = math.sqrt(volume.size[0] * volume.size[1])
        side = np.clip(math.sqrt(muons / _MUONS_A_COLUMN), *_CELLS_A_SIDE)
        cell = min(across / side, volume.size[2] / 4)
        size = tuple(np.ceil(np.divide(volume.size, cell) - 1e-6) * cell)
        coarse = volume.model_copy(update={"voxel": cell, "size": size})
        lattice = lattice_for(coarse, 1, rim_to_planes(scene))
        gap = np.subtract(scene.gap, volume.center[2])
        self.lattice: Lattice = lattice._replace(faces=lattice.faces.clip(*gap[::-1]).astype(f32))
        self.roots = self.lattice.filled(np.full(coarse.shape, _START))

    def fit(self, muons: Muons, steps: int = _STEPS) -> None:
        """By Adam's method on a smoothed gradient. It bends the muons' paths."""
        blocks, every = muons.blocks, np.arange(len(muons.blocks))
        data = DataTerm(View(blocks, len(blocks) * LANES, muons.rig), self.lattice, self.team)
        parts = max(len(blocks) * LANES // (_SUBSET * self.lattice.voxel_columns), 1)
        mean, square = np.zeros((2, *self.roots.shape), f32)
        for step, rate in enumerate(np.geomspace(*_RATES, steps, dtype=f32)):
            chosen = every[step % parts :: parts].copy()
            gradient = data.gradient(chosen, self.roots)
            slope = gaussian_filter(data.as_image(gradient) * (self.roots + f32(0.1)), _SMOOTHING)
            bend(blocks, chosen, gradient.bends)
            mean += (slope - mean) * max(0.4, 1 / (step + 1))
            square += (slope**2 - square) * max(0.1, 1 / (step + 1))
            spread = np.sqrt(square + square.mean() / 100) + f32(1e-12)
            self.roots = (self.roots - rate * mean / spread).clip(0, _DENSEST)

    def on(self, muons: Muons) -> Muons:
        """The muons with these goods alone on their paths."""
        every = np.arange(len(muons.blocks))
        return replace(muons, sums=voxels.forward(muons.blocks, every, self.lattice, self.roots))


def site_of(site: Site, muons: Muons) -> Site:
    """From the muons that cross the least, which say most of the rig and least of the load."""
    thickness = np.where(
        muons.real, muons.sums["zeroth"] + muons.blocks["thickness"], np.inf
    ).ravel()
    thin = np.flatnonzero(thickness <= np.quantile(thickness[muons.real.ravel()], 1 / 3))
    if thickness[thin].mean() > _THIN:
        return site
    few = muons.picked(thin[:: 1 + len(thin) // _FOR_SITE])
    return fit_site(site, few.blocks, few.sums, 0.0).site
