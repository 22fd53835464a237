"""MuTEA's three phantoms between steel plates, imaged by PoCA, by its method and by ours."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from muonsight.geometry.packed import owners, voxel_means
from muonsight.imaging.quality import contrast
from muonsight.papers.mutea.paths import Simulate
from muonsight.scene.builtin import builtin_scene
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.workflows.imaging import image

HOURS = {"zhong": 40, "canister": 40, "sand": 64}
_RAW, _SMOOTHED = {"threshold": 0.0, "smoothing": 0.0}, {"threshold": 0.01, "smoothing": 0.7}
# Each image's method and settings. Smoothing alone raises κ, so `poca` is treated as `mutea` is.
IMAGES: dict[str, dict[str, Any]] = {
    "poca, raw": {"method": "poca", **_RAW},
    "mutea, raw": {"method": "mutea", **_RAW},
    "poca, smoothed": {"method": "poca", **_SMOOTHED},
    "mutea, smoothed": {"method": "mutea", **_SMOOTHED},
    "map": {"method": "map"},
}
PUBLISHED_CONTRAST = {
    ("canister", "tungsten", "copper"): 2.59,
    ("canister", "copper", "cavity"): 1.13,
    ("sand", "sand", "background"): 1.17,
    ("sand", "sand", "columns"): 0.34,
}
# Each region, by the names of the objects in it. The air around them has no name.
_REGIONS = {
    "tungsten": ["block"],
    "copper": ["canister"],
    "cavity": ["cavity"],
    "sand": ["bar", "stem"],
    "columns": ["west column", "west bore", "east column", "east bore"],
    "background": [""],
}
_UNDER_PLATES = 200.0  # mm from the axis


@dataclass(frozen=True)
class Phantom:
    scene: Scene
    images: dict[str, xr.Dataset]  # named as in `IMAGES`

    def section(self, label: str) -> xr.DataArray:
        """The level slice through the middle, indexed (x, y)."""
        return self.images[label]["density"].sel(z=0, method="nearest")

    def region(self, name: str) -> np.ndarray:
        """The voxels of the section whose centres truly lie in a region."""
        section = self.section("map")
        points = np.stack(np.meshgrid(section.x, section.y, section.z, indexing="ij"), -1)[:, :, 0]
        names = np.array([*(solid.name for solid in self.scene.objects), ""])
        under_plates = (abs(points) < _UNDER_PLATES).all(axis=-1)
        return np.isin(names[owners(self.scene.objects, points)], _REGIONS[name]) & under_plates

    def true_density(self, region: str) -> float:
        """The mean of 1/X0 over a region's voxels, in 1/m."""
        solids, layers = self.scene.objects, self.images["map"].indexes["z"]
        per_metre = np.array([1000 / solid.matter.radiation_length for solid in solids])
        truth = voxel_means(solids, per_metre, self.scene.region, samples=4)
        layer = layers.get_loc(float(self.section("map").z))
        return float(truth[:, :, layer][self.region(region)].mean())

    def contrast(self, label: str, first: str, second: str) -> float:
        return contrast(self.section(label), self.region(first), self.region(second))


def phantom_scene(name: str) -> Scene:
    scene = builtin_scene(name)
    if name == "sand":
        return scene.model_copy(update={"objects": (*scene.objects, *_columns())})
    return scene


def _columns() -> Iterator[Solid]:
    """The hollow aluminium posts that carry the upper plate. The paper gives no size or place."""
    for side, x in (("west", -160), ("east", 160)):
        for part, matter, width in (("column", "Al", 40), ("bore", "air", 30)):
            yield Solid(
                name=f"{side} {part}",
                shape="box",
                material=matter,
                center=(x, -140, 0),
                size=(width, width, 220),
            )


def scan(name: str, exposure_share: float, seed: int, simulate: Simulate) -> Phantom:
    """The paper's rig measures no momentum, so no method is given any."""
    scene = phantom_scene(name)
    hits = simulate(scene, hours=HOURS[name] * exposure_share, seed=seed).drop("p")
    return Phantom(scene, {label: image(hits, scene, **how) for label, how in IMAGES.items()})
