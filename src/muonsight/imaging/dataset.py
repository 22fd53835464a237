"""A reconstruction as a labelled dataset that records where it came from."""

from pathlib import Path

import numpy as np
import xarray as xr

from muonsight import __version__
from muonsight.forward.view import misses_volume
from muonsight.imaging.result import Reconstruction
from muonsight.rig.views import Views
from muonsight.runtime.errors import InputError
from muonsight.runtime.outputs import PathLike

FORMAT_VERSION = 2  # format 1 stored its arrays as (x, y, z), and 2 stores them as (z, y, x)
AXES = ("x", "y", "z")


def as_dataset(result: Reconstruction, scan: Views, method: str) -> xr.Dataset:
    volume, reached = scan.scene.region, result.muons > 0
    if not reached.any():
        raise misses_volume(scan.main)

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
            "hits": scan.label,
            "scene": scan.scene.model_dump_json(by_alias=True, exclude_unset=True),
            "voxel": volume.voxel,
            "rows_read": scan.tally.rows,
            "rows_used": scan.tally.used,
            "notes": " ".join([*scan.notes, str(scan.tally)]),
            **result.choices,
        },
    )


def save_image(image: xr.Dataset, path: Path) -> None:
    """Write NetCDF. Its viewers take the last dimension for x, whatever that is called."""
    stored = image.transpose(..., *reversed(AXES), missing_dims="ignore")
    stored = stored.assign_attrs(format_version=FORMAT_VERSION)
    path.write_bytes(stored.to_netcdf(engine="h5netcdf"))  # HDF5 cannot recover from a full disk


def load_image(path: PathLike) -> xr.Dataset:
    """Read an image, with its axes in the order x, y, z.

    Args:
        path: A .nc file that `image` or `analyze` wrote.
    """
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
    turned = image.transpose(*AXES, ..., missing_dims="ignore")
    arrays = {name: each.copy(data=each.values.copy("C")) for name, each in turned.items()}
    return xr.Dataset(arrays, attrs=image.attrs)
