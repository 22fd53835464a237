"""The true image of a scene, and how near to it any other image comes."""

import itertools
import os
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.ndimage import maximum_filter

from muonsight.forward.known import known_image
from muonsight.geometry.packed import owners
from muonsight.imaging.dataset import AXES, load_image
from muonsight.imaging.grids import on_grid, values_on_grid
from muonsight.imaging.quality import ImageLike
from muonsight.imaging.result import INVERSE_RADIATION_LENGTH
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import PathLike
from muonsight.scene.files import SceneLike, load_scene
from muonsight.scene.model import Scene

_MARGIN = 30.0  # mm around the contents: more would reward an image for getting the air right
_GAS = 0.1  # 1/m
_NEAR_CORNER = 0.45  # voxels from the centre


@dataclass(frozen=True)
class Score:
    """How well an image shows a scene's contents, which are the objects not marked `known`.

    Attributes:
        error: The share of the variance of √(1/X0) that the image leaves unexplained, in the box
            around the contents grown by 30 mm. It is 0 for a perfect image and 1 for a useless
            one. The image's scale does not matter, so it compares methods with different units.
        rms: The root mean square of the image less the truth in that box, in 1/m. None for an
            image in other units.
        ratios: For each object that fills some voxels, the image's mean there over the true one.
            The key is the object's name or, if it has none, its number in the scene from 1.
            Empty for an image in other units.
        coverage: The shares of the voxels in and beside the contents that lie within one and two
            `uncertainty` of the truth. None for an image that states none.
    """

    error: float
    rms: float | None
    ratios: dict[str, float]
    coverage: tuple[float, float] | None


def true_image(scene: SceneLike) -> xr.Dataset:
    """The mean 1/X0 of a scene's matter in each of its voxels, in 1/m.

    Args:
        scene: A scene whose objects all have materials.

    Returns:
        An image like those of `image`, which `show` and `export` take too.
    """
    scene = load_scene(scene)
    if not all(solid.has_material for solid in scene.objects):
        raise InputError(f"{scene.label} has no true image, as an object's material is unknown.")
    objects = tuple(solid.model_copy(update={"known": True}) for solid in scene.objects)
    return on_grid(known_image(scene.model_copy(update={"objects": objects})), scene, "truth")


def score(image: ImageLike | PathLike, scene: SceneLike) -> Score:
    """Compare an image with the scene that its hits came from.

    Args:
        image: An image, its .nc file, or an array indexed (x, y, z) on the scene's voxels. A bare
            array is taken to be in 1/m. NaN and values below zero count as empty.
        scene: The scene, with the true objects in it.
    """
    scene = load_scene(scene)
    image = load_image(image) if isinstance(image, str | os.PathLike) else image
    values = np.nan_to_num(values_on_grid(image, scene)).clip(0)
    truth, box = true_image(scene)["density"].values.astype(float), _around_contents(scene)
    if not box.any() or np.ptp(truth[box]) == 0:
        raise InputError(
            f"{scene.label} has nothing to score an image by. Its volume needs an object that is "
            "not marked `known`, and that does not fill it."
        )
    error = _unexplained(np.sqrt(values[box]), np.sqrt(truth[box]))
    density = image["density"] if isinstance(image, xr.Dataset) else image
    units = INVERSE_RADIATION_LENGTH[1]
    if getattr(density, "attrs", {}).get("units", units) != units:
        return Score(error, None, {}, None)
    coverage = None
    if isinstance(image, xr.Dataset) and "uncertainty" in image:
        near = maximum_filter(abs(truth - known_image(scene)) > _GAS, 3)
        pulls = (abs(values - truth) / values_on_grid(image["uncertainty"], scene))[near]
        coverage = (float(np.mean(pulls < 1)), float(np.mean(pulls < 2))) if near.any() else None
    rms = float(np.sqrt(np.mean((values - truth)[box] ** 2)))
    return Score(error, rms, _ratios(values, truth, scene), coverage)


def _centres(scene: Scene) -> np.ndarray:
    return np.stack(np.meshgrid(*map(scene.region.centres, range(len(AXES))), indexing="ij"), -1)


def _around_contents(scene: Scene) -> np.ndarray:
    corners = np.reshape([solid.bounds for solid in scene.objects if not solid.known], (-1, 3))
    low, high = corners.min(axis=0, initial=np.inf), corners.max(axis=0, initial=-np.inf)
    centres = _centres(scene)
    return ((centres > low - _MARGIN) & (centres < high + _MARGIN)).all(axis=-1)


def _unexplained(guess: np.ndarray, truth: np.ndarray) -> float:
    """1 − r². An image that is flat, or the truth's negative, explains nothing."""
    correlation = np.corrcoef(guess, truth)[0, 1] if np.ptp(guess) else 0.0
    return float(1 - max(correlation, 0) ** 2)


def _ratios(values: np.ndarray, truth: np.ndarray, scene: Scene) -> dict[str, float]:
    centres, reach = _centres(scene), _NEAR_CORNER * scene.region.voxel
    owner, filled = owners(scene.objects, centres), truth > _GAS
    for corner in itertools.product((-reach, reach), repeat=3):
        filled &= owners(scene.objects, centres + corner) == owner
    return {
        solid.name or str(number + 1): float(values[own].sum() / truth[own].sum())
        for number, solid in enumerate(scene.objects)
        if not solid.known and (own := filled & (owner == number)).any()
    }
