"""MuTEA's check of its path: how far it lies from the true one, inside a slab."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.interpolate import CubicHermiteSpline
from scipy.optimize import curve_fit

from muonsight.rig.run import Run
from muonsight.scene.files import load_scene
from muonsight.scene.model import Scene
from muonsight.tracking.tracks import IN, OUT, SLOPE
from muonsight.workflows.paths import paths

Simulate = Callable[..., pl.DataFrame]

LAYERS = 20  # Geant4 gives an exact position only on a boundary
DEPTHS = np.linspace(0, 1, 11)  # as shares of the thickness
MIDDLE = len(DEPTHS) // 2
PAPER, OURS, CHORD = "MuTEA", "ours", "straight line"


@dataclass(frozen=True)
class Slab:
    """The defaults are the paper's."""

    material: str = "W"
    thickness: int = 50  # mm
    resolution: float = 0.0  # mm

    @property
    def heights(self) -> np.ndarray:
        return self.thickness * (0.5 - DEPTHS)

    def scene(self, layers: int) -> Scene:
        """Three 15 cm planes 5 cm apart on each side, under the EcoMug source."""
        upper = self.thickness / 2 + np.array([125, 75, 25])
        detector = {
            "planes": [*upper, *-upper[::-1]],
            "size": [150, 150],
            "resolution": self.resolution,
            "self_check": False,
        }
        step = self.thickness / layers
        layer = {"shape": "box", "material": self.material, "size": [150, 150, step], "known": True}
        objects = [
            layer | {"center": [0, 0, (number + 0.5) * step - self.thickness / 2]}
            for number in range(layers)
        ]
        setting = {"detector": detector, "source": {"kind": "ecomug"}, "object": objects}
        return load_scene(setting | {"probes": self.heights.tolist()})


@dataclass(frozen=True)
class Traces:
    """Each muon's path through a slab, as (depth, x or y, muon) in mm."""

    truth: np.ndarray
    estimates: dict[str, np.ndarray]  # by method
    incoming: np.ndarray  # the incoming track, carried on

    def residuals(self, method: str) -> np.ndarray:
        return self.estimates[method] - self.truth


def trace(slab: Slab, muons: int, seed: int, simulate: Simulate) -> Traces:
    """Simulate a slab, and estimate the paths without momentum, as the paper does."""
    hits = simulate(slab.scene(LAYERS), muons=muons, seed=seed).drop("p")
    scene, heights = slab.scene(1), slab.heights
    tracks = Run(hits, scene).tracks()
    truth = [[hits[f"true_{axis}{probe}"] for axis in "xy"] for probe in range(len(DEPTHS))]

    # The paper's equations 6 to 9 come to the cubic that meets both tracks at the slab's faces.
    ends = np.array([tracks.at(IN, heights[0]), tracks.at(OUT, heights[-1])], float)
    cubic = CubicHermiteSpline([0, 1], ends, tracks.lines[:, :, SLOPE] * slab.thickness)
    ours = paths(hits, scene, heights.tolist(), matter="known").select("x", "y").to_numpy()
    estimates = {
        PAPER: cubic(DEPTHS),
        OURS: ours.reshape(len(tracks), len(DEPTHS), 2).transpose(1, 2, 0),
        CHORD: ends[0] + np.multiply.outer(DEPTHS, ends[1] - ends[0]),
    }
    incoming = np.array([tracks.at(IN, height) for height in heights])
    return Traces(np.array(truth)[..., tracks.rows], estimates, incoming)


def width_68(residuals: np.ndarray) -> float:
    """The half-width that holds 68% of the residuals."""
    return float(np.quantile(abs(residuals), 0.6827))


def peak_width(residuals: np.ndarray) -> float:
    """The sigma of a Gaussian fitted by least squares to a histogram of the residuals.

    It is the paper's measure. Muons of many momenta make a sharp peak with long tails, so it is
    well below `width_68`.
    """
    scale = width_68(residuals)
    counts, edges = np.histogram(residuals / scale, 100, (-4, 4), density=True)
    (_, sigma), _ = curve_fit(
        lambda x, height, sigma: height * np.exp(-0.5 * (x / sigma) ** 2),
        (edges[1:] + edges[:-1]) / 2,
        counts,
    )
    return float(abs(sigma) * scale)
