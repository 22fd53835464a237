"""An image as three linked slices: what to draw in them. `assets/slices.js` does the drawing."""

import base64
import gzip
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.report.digits import significant, units_of
from muonsight.report.found import (
    Found,
    bounds_of,
    inverse_length,
    is_object,
    measure,
    own_point,
    owners,
    title_of,
)
from muonsight.report.markup import Html, json_script, picture, tag
from muonsight.report.scales import Row, colour_scale, round_values
from muonsight.report.slices import COLOURS, VIEWS, bright_level, draw_slice, heart, image_bounds
from muonsight.report.stills import write_pills

_MOST_VOXELS = 4_000_000  # what a browser loads at ease
_LANDMARKS = ("water", "Fe", "Pb", "U", "concrete", "Ti", "Ag")  # the first get room first
_LAYERS = {"density": "Image", "uncertainty": "Uncertainty", "muons": "Coverage"}
_KEPT_BITS = np.uint32(0xFFFFFE00)  # of a float32: four digits, which compress well


def slice_views(image: xr.Dataset, everything: Sequence[Found]) -> Html:
    caption = "Colours follow the square root of the value. Grey voxels had no muon."
    if (step := math.ceil(np.cbrt(image["density"].size / _MOST_VOXELS))) > 1:
        image = image.thin(step).assign_attrs(voxel=step * image.attrs["voxel"])
        caption += f" One voxel in {step} is shown along each axis; the image file has them all."
    image = image.transpose("x", "y", "z", ...)
    owner = owners(image, everything)
    marks = [_mark(found, own_point(found, image, owner)) for found in everything]
    start = marks[0]["point"] if marks else [heart(image)[axis] for axis in "xyz"]
    layers = [name for name in _LAYERS if name in image and np.isfinite(image[name]).any()]
    tops = {name: top_of_scale(image[name], everything) for name in layers}
    content = {
        "bounds": image_bounds(image).tolist(),
        "shape": owner.shape,
        "start": start,
        "colours": COLOURS(np.arange(256), bytes=True).tolist(),
        "units": units_of(image["density"]),
        "isInverse": _is_inverse_length(image["density"]),
        "layers": [{"name": key, "top": tops[key], "values": _packed(image[key])} for key in tops],
        "owners": _packed(owner),
        "marks": marks,
    }
    scales = [_scale(image, name, top) for name, top in tops.items()]
    objects = list(filter(is_object, everything))
    stills = (_still(image, view, start, tops["density"], objects) for view in VIEWS)
    buttons = (tag("button", _LAYERS[name]) for name in tops)
    controls = tag("div.controls", tag("div.layers.on-screen", *buttons), tag("output.readout"))
    return tag(
        "figure.slices",
        tag("div.still", tag("div.panels", *stills), scales[0]),
        tag("div.live", controls, tag("div.panels", *map(_panel, "zyx")), *scales),
        tag(
            "figcaption", caption, tag("span.live.on-screen", " Click a slice to move the others.")
        ),
        json_script(content),
    )


def top_of_scale(variable: xr.DataArray, everything: Sequence[Found]) -> float:
    """A scale of 1/X0 reaches water and every object, so that air never looks bright."""
    bright = bright_level(variable.values[np.isfinite(variable.values)])
    if variable.name == "density" and _is_inverse_length(variable):
        objects = filter(is_object, everything)
        return max(bright, _inverse_length_of("water"), *map(inverse_length, objects))
    return bright


def _is_inverse_length(variable: xr.DataArray) -> bool:
    return variable.attrs.get("units") == "1/m"


def _inverse_length_of(name: str) -> float:
    return MM_PER_M / material(name).radiation_length


def _mark(found: Found, point: list[float]) -> dict[str, Any]:
    words = f"In {title_of(found)}"
    if is_object(found):
        words += f", fitted at {measure(found, 'radiation_length', 'mm')}"
    own = {key: found[key] for key in ("letter", "colour")}
    return {**own, "bounds": bounds_of(found).tolist(), "point": point, "words": words}


def _packed(variable: xr.DataArray | np.ndarray) -> str:
    values = np.ascontiguousarray(variable, "<f4")
    if variable.dtype.kind == "f":
        values = (values.view("<u4") & _KEPT_BITS).view("<f4")
    return base64.b64encode(gzip.compress(values.tobytes(), 1, mtime=0)).decode()


def _panel(axis: str) -> Html:
    return tag(
        "div.panel",
        tag("canvas", role="img", aria_label=f"A slice across {axis}"),
        tag("label", tag("output"), tag("input", type="range", aria_label=axis)),
    )


def _scale(image: xr.Dataset, name: str, top: float) -> Html:
    norm, variable = PowerNorm(0.5, 0, top), image[name]
    values = round_values(norm)
    rows = [Row([(value, significant(value)) for value in (0, *values)], units_of(variable))]
    title, landmarks = variable.attrs.get("long_name", name), []
    if name == "uncertainty":
        title = f"standard error of the {image['density'].attrs.get('long_name', 'image')}"
    elif name == "density" and _is_inverse_length(variable):
        title = "radiation length (mm), and its inverse (m⁻¹)"
        landmarks = [(_inverse_length_of(each), each) for each in _LANDMARKS]
        rows.insert(0, Row([(value, significant(MM_PER_M / value)) for value in values], "mm"))
    return colour_scale(title, COLOURS, norm, landmarks, rows)


def _still(
    image: xr.Dataset, view: str, point: list[float], top: float, objects: Sequence[Found]
) -> Html:
    """For a reader whose browser runs no script."""
    figure, (across, up, cut) = Figure((3.9, 3.9), dpi=130), map("xyz".index, view)
    axes = figure.add_axes((0.19, 0.13, 0.76, 0.78))
    draw_slice(axes, image, view, point[cut], PowerNorm(0.5, 0, top))
    pills = []
    for found in objects:
        low, high = bounds_of(found)
        if low[cut] <= point[cut] <= high[cut]:
            pills.append((found["letter"], ((low + high)[across] / 2, high[up]), found["colour"]))
    write_pills(axes, pills)
    return picture(figure, f"A slice across {view[2]}")
