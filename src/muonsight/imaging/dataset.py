"""A reconstruction as a labelled dataset that records where it came from."""

from pathlib import Path

import numpy as np
import xarray as xr

from muonsight import __version__
from muonsight.forward.view import misses_volume
from muonsight.imaging.result import Reconstruction
from muonsight.rig.run import Run
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import PathLike

FORMAT_VERSION = 1
AXES = ("x", "y", "z")


def as_dataset(result: Reconstruction, run: Run, method: str) -> xr.Dataset:
    volume, reached = run.scene.region, result.muons > 0
    if not reached.any():
        raise misses_volume(run)

    def measured(values: np.ndarray, name: str) -> tuple[object, ...]:
        attributes = {"long_name": name, "units": result.units}
        return AXES, np.where(reached, values, np.nan).astype(np.float32), attributes

    variables = {
        "density": measured(result.density, result.quantity),
        "muons": (AXES, result.muons.astype(np.int64), {"long_name": "muons through the voxel"}),
    }
    if result.uncertainty is not None:
        variables["uncertainty"] = measured(result.uncertainty, "standard error of the density")
    return xr.Dataset(
        variables,
        {name: (name, volume.centres(axis), {"units": "mm"}) for axis, name in enumerate(AXES)},
        {
            "format_version": FORMAT_VERSION,
            "muonsight_version": __version__,
            "method": method,
            "hits": run.label,
            "scene": run.scene.model_dump_json(by_alias=True, exclude_unset=True),
            "voxel": volume.voxel,
            "rows_read": run.tally.rows,
            "rows_used": run.tally.used,
            "notes": " ".join([*run.notes, str(run.tally)]),
            **result.choices,
        },
    )


def load_image(path: PathLike) -> xr.Dataset:
    """An image that `image` or `analyze` wrote."""
    try:
        image = xr.load_dataset(Path(path), engine="h5netcdf")
    except (OSError, ValueError):
        raise InputError(
            f"{path} is missing, or is not a NetCDF image. Give an image's .nc file."
        ) from None
    if "density" not in image or "format_version" not in image.attrs:
        raise InputError(f"{path} is not a muonsight image. Give a file that `image` wrote.")
    if image.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer muonsight. Upgrade to open it.")
    return image
