"""An image in the formats of ParaView, 3D Slicer and ImageJ, with its place and spacing in mm."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from muonsight.imaging.dataset import save_image


def least_bytes(shape: Sequence[int], path: Path) -> int:
    """The room that an image surely needs: that of its densities, unless they are compressed."""
    return 0 if path.suffix.lower() == ".nrrd" else 4 * math.prod(shape)


def _grid(image: xr.Dataset) -> tuple[np.ndarray, float]:
    """The centre of the first voxel, and a voxel's edge."""
    return np.array([float(image[axis][0]) for axis in "xyz"]), float(image.attrs["voxel"])


def _write_vtk(image: xr.Dataset, path: Path) -> None:
    from pyevtk.hl import imageToVTK

    first, voxel = _grid(image)
    cells = {
        str(name): np.asfortranarray(values.transpose(*"xyz")) for name, values in image.items()
    }
    corner = tuple((first - voxel / 2).tolist())
    Path(imageToVTK(str(path.with_suffix("")), corner, (voxel,) * 3, cellData=cells)).replace(path)


def _write_nrrd(image: xr.Dataset, path: Path) -> None:
    import nrrd

    first, voxel = _grid(image)
    header = {
        "space": "right-anterior-superior",  # 3D Slicer's own axes, so that it flips none
        "space directions": voxel * np.eye(3),
        "space origin": first,
        "space units": ["mm"] * 3,
        "kinds": ["domain"] * 3,
    }
    nrrd.write(str(path), image["density"].transpose(*"xyz").values, header, compression_level=1)


def _write_tiff(image: xr.Dataset, path: Path) -> None:
    import tifffile

    first, voxel = _grid(image)
    # ImageJ's origin is the position, in pixels, at which the calibrated coordinate is zero. It
    # counts x and y from the first pixel's corner, and z from the first slice's middle.
    starts = first - np.array([voxel / 2, voxel / 2, 0])
    origin = {f"{axis}origin": -start / voxel for axis, start in zip("xyz", starts, strict=True)}
    tifffile.imwrite(
        path,
        image["density"].transpose(*"zyx").values,
        imagej=True,
        resolution=(1 / voxel, 1 / voxel),
        metadata={"axes": "ZYX", "spacing": voxel, "unit": "mm", **origin},
    )


WRITERS = {
    ".nc": save_image,
    ".vti": _write_vtk,
    ".nrrd": _write_nrrd,
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
}
