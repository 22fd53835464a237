"""MuTEA's two measures of an image, which need no reference."""

import math

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from muonsight.runtime.errors import InputError

ImageLike = xr.Dataset | xr.DataArray | np.ndarray


def _density(image: ImageLike) -> xr.DataArray:
    return image["density"] if isinstance(image, xr.Dataset) else xr.DataArray(image)


def gradient_magnitude(image: ImageLike) -> xr.DataArray:
    """The length of the gradient of an image, by central differences.

    It is per mm for an image with coordinates, and per voxel for a bare array.

    Args:
        image: An image, a slice of one, or a bare array.
    """
    density = _density(image).astype(float)
    slopes = [
        density.differentiate(axis)
        if axis in density.coords
        else density.copy(data=np.gradient(density.values, axis=number))
        for number, axis in enumerate(density.dims)
        if density.sizes[axis] > 1
    ]
    squares = sum((slope**2 for slope in slopes), xr.zeros_like(density))
    return (squares**0.5).drop_attrs(deep=False).rename("gradient_magnitude")


def contrast(image: ImageLike, first: ArrayLike, second: ArrayLike) -> float:
    """κ = abs(μ₁ − μ₂) / √(σ₁² + σ₂²) between the voxels of two masks, leaving out NaN.

    Above 1 the regions are distinct, and below 0.5 they cannot be told apart.

    Args:
        image: An image, a slice of one, or a bare array.
        first: True in the voxels of one region.
        second: True in those of the other.
    """
    density = _density(image)
    regions = []
    for mask in (first, second):
        if isinstance(mask, xr.DataArray):
            mask = mask.broadcast_like(density).transpose(*density.dims)
        if np.shape(mask) != density.shape:
            raise InputError(f"a mask has shape {np.shape(mask)}, and the image {density.shape}.")
        values = density.values[np.asarray(mask, bool) & np.isfinite(density.values)]
        if not len(values):
            raise InputError("a mask holds no voxel that muons reached. Widen it.")
        regions.append(values.astype(float))
    difference = abs(regions[0].mean() - regions[1].mean())
    spread = math.hypot(regions[0].std(), regions[1].std())
    return difference / spread if spread else (math.inf if difference else 0.0)
