"""Between images and bare arrays on a scene's voxels."""

import numpy as np
import xarray as xr

from muonsight import __version__
from muonsight.imaging.dataset import AXES, FORMAT_VERSION
from muonsight.imaging.quality import ImageLike
from muonsight.imaging.result import INVERSE_RADIATION_LENGTH
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene


def on_grid(values: np.ndarray, scene: Scene, method: str) -> xr.Dataset:
    """An image from an array of 1/X0 in 1/m."""
    volume, labels = (
        scene.region,
        dict(zip(("long_name", "units"), INVERSE_RADIATION_LENGTH, strict=True)),
    )
    return xr.Dataset(
        {"density": (AXES, values.astype(np.float32), labels)},
        {name: (name, volume.centres(axis), {"units": "mm"}) for axis, name in enumerate(AXES)},
        {
            "format_version": FORMAT_VERSION,
            "muonsight_version": __version__,
            "method": method,
            "scene": scene.model_dump_json(by_alias=True, exclude_unset=True),
            "voxel": volume.voxel,
        },
    )


def values_on_grid(image: ImageLike, scene: Scene) -> np.ndarray:
    """An image's array, indexed (x, y, z), if it is on the scene's voxels."""
    volume = scene.region
    if isinstance(image, xr.Dataset):
        if "density" not in image:
            raise InputError("the image has no variable `density`. Give the one to use.")
        image = image["density"]
    if isinstance(image, xr.DataArray) and set(image.dims) == set(AXES):
        image = image.transpose(*AXES)
    if np.shape(image) != volume.shape:
        raise InputError(
            f"the image has shape {np.shape(image)}, and the volume of {scene.label} has "
            f"{volume.shape} voxels in x, y and z."
        )
    places = getattr(image, "coords", {})
    for axis, name in enumerate(AXES):
        if name in places and abs(places[name] - volume.centres(axis)).max() > 0.01 * volume.voxel:
            raise InputError(f"the image's voxels are not at the {name} of those in {scene.label}.")
    values = np.asarray(image, float)
    if np.isinf(values).any():
        raise InputError("the image has infinite values. Replace them, with NaN for no value.")
    return values
