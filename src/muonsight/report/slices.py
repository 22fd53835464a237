"""Three slices through an image."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

COLOURS = colormaps["inferno"].with_extremes(bad="0.75")
VIEWS = ("xyz", "xzy", "yzx")  # across, up, and the axis cut
_PANEL, _MARGIN, _BAR = 3.6, 0.85, 1.35  # inches


def heart(image: xr.Dataset) -> dict[str, float]:
    """A point within the densest matter: the weighted median along z, then y, then x."""
    weights, point = image["density"].fillna(0).astype(float) ** 2 + 1e-30, {}
    for axis in "zyx":
        profile = weights.sum([other for other in weights.dims if other != axis]).values
        # A floor on every layer settles the tie between two equal objects in favour of the middle.
        running = np.cumsum(profile + profile.mean() / 2)
        point[axis] = float(image[axis][np.searchsorted(running, running[-1] / 2)])
        weights = weights.sel({axis: point[axis]})
    return point


def image_bounds(image: xr.Dataset) -> np.ndarray:
    ends = np.array([image[axis].values[[0, -1]] for axis in "xyz"]).T
    return ends + np.array([[-0.5], [0.5]]) * image.attrs["voxel"]


def bright_level(density: np.ndarray) -> float:
    """The top of the colour scale. A few hot voxels do not set it."""
    return float(np.nanquantile(density, 0.9995)) or float(np.nanmax(density)) or 1.0


def draw_slices(image: xr.Dataset, at: Sequence[float] | None = None) -> Figure:
    """Slices through the point `at`, on a square-root colour scale. Unreached voxels are grey."""
    density = image["density"]
    point = heart(image) if at is None else dict(zip("xyz", at, strict=True))
    norm = PowerNorm(0.5, 0, bright_level(density.values))

    # Panels are placed by hand: a layout engine would draw the figure twice.
    width, height = 3 * (_PANEL + _MARGIN) + _BAR, _PANEL + 1.2
    figure = Figure((width, height), dpi=100)
    for number, view in enumerate(VIEWS):
        left = _MARGIN + number * (_PANEL + _MARGIN)
        axes = figure.add_axes((left / width, 0.6 / height, _PANEL / width, _PANEL / height))
        shown = draw_slice(axes, image, view, point[view[2]], norm)
    bar = figure.add_axes((1 - (_BAR - 0.2) / width, 0.6 / height, 0.15 / width, _PANEL / height))
    units = density.attrs["units"].replace("^2", "²")
    figure.colorbar(
        shown, bar, label=f"{density.attrs['long_name']} ({units}), {image.attrs['method']}"
    )
    return figure


def draw_slice(axes: Axes, image: xr.Dataset, view: str, at: float, norm: Normalize) -> AxesImage:
    (across, up, cut), spans = tuple(view), dict(zip("xyz", image_bounds(image).T, strict=True))
    plane = image["density"].sel({cut: at}, method="nearest")
    axes.set(xlabel=f"{across} (mm)", ylabel=f"{up} (mm)")
    axes.set_title(f"{cut} = {float(plane[cut]):g} mm", y=1)
    axes.locator_params(nbins=5)
    return axes.imshow(
        plane.transpose(up, across).values,
        COLOURS,
        norm,
        origin="lower",
        extent=(*spans[across], *spans[up]),
        interpolation="nearest",
    )
