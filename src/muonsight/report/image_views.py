"""An image and the objects found in it, as a 3D view and as three linked slices."""

import base64
import gzip
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps

from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import material
from muonsight.report.markup import Html, json_script, tag
from muonsight.report.meshes import level_surface, solid_edges
from muonsight.report.slices import bright_level, heart
from muonsight.report.space import GREY, Space, box, colour
from muonsight.scene.model import Scene

Found = Mapping[str, Any]  # one of the `objects` of results.json

_MOST_FACES, _MOST_VOXELS = 30_000, 4_000_000  # what a browser draws and loads at ease
_TRANSLUCENT = 0.2
_LANDMARKS = ("water", "concrete", "Ti", "Fe", "Ag", "Pb", "U")
_LAYERS = {"density": "Image", "uncertainty": "Uncertainty", "muons": "Coverage"}
_KEPT_BITS = np.uint32(0xFFFFFE00)  # of a float32: four digits, which compress well


def known_scene(image: xr.Dataset) -> Scene:
    """The image's scene, less the objects that an analysis may not know of."""
    scene = Scene.model_validate_json(image.attrs["scene"])
    return scene.model_copy(update={"objects": tuple(scene.known_objects)})


def space_view(image: xr.Dataset, objects: Sequence[Found] | None) -> Html:
    """Each object's surface or, where none were looked for, two levels of the image."""
    voxel, fixtures = float(image.attrs["voxel"]), known_scene(image).objects
    space = Space(_bounds(image))
    for fixture in fixtures:
        space.add_solid(fixture, GREY, 0.08)
    if objects is None:
        bright = _top_of_scale(image["density"], [])
        for share, opacity in ((0.5, 1), (0.125, _TRANSLUCENT)):
            field = image["density"] / (2 * share * bright)
            space.add_surface(level_surface(field, voxel, _MOST_FACES // 2), colour(0), opacity)
        caption = f"Surfaces at {bright / 2:.3g} and {bright / 8:.3g} {units_of(image['density'])}."
    else:
        for number in range(len(objects)):
            _add_object(space, image, objects, number)
        caption = "The objects as imaged." if objects else "The volume that was imaged."
    return space.figure(caption + (" Known fixtures are grey." if fixtures else ""))


def _add_object(space: Space, image: xr.Dataset, objects: Sequence[Found], number: int) -> None:
    found, voxel = objects[number], float(image.attrs["voxel"])
    host = next((other for other in objects if other["name"] == found["inside"]), None)
    own, around = _density(found), _density(host) if host else 0.0
    near = image["density"].sel(_span(found, voxel))
    field = (near - around) / (own - around)
    for other in objects:
        # A denser neighbour within this object's bounding box would be drawn as a part of it.
        if other["inside"] is None and other["volume"] < found["volume"] and _density(other) > own:
            field.loc[_span(other, voxel / 2)] = 0

    mesh = level_surface(field, voxel, _MOST_FACES // len(objects))
    holds_others = any(other["inside"] == found["name"] for other in objects)
    space.add_surface(mesh, colour(number), _TRANSLUCENT if holds_others else 1)
    if not len(mesh.faces):
        space.add_lines(solid_edges(box(found["center"], found["size"])), colour(number))
    top = np.add(found["center"], [0, 0, found["size"][2] / 2])
    if len(mesh.points):
        top = mesh.points[np.linalg.norm(mesh.points - top, axis=1).argmin()]
    space.add_label(f"{found['name']}: {found['material']}", top, colour(number))


def _density(found: Found) -> float:
    return MM_PER_M / found["radiation_length"]


def _span(found: Found, margin: float) -> dict[str, slice]:
    return {
        axis: slice(center - size / 2 - margin, center + size / 2 + margin)
        for axis, center, size in zip("xyz", found["center"], found["size"], strict=True)
    }


def _bounds(image: xr.Dataset) -> np.ndarray:
    ends = np.array([image[axis].values[[0, -1]] for axis in "xyz"]).T
    return ends + np.array([[-0.5], [0.5]]) * image.attrs["voxel"]


def slice_views(image: xr.Dataset, objects: Sequence[Found]) -> Html:
    caption = "Colours follow the square root of the value. Grey voxels had no muon."
    if (step := math.ceil(np.cbrt(image["density"].size / _MOST_VOXELS))) > 1:
        image = image.thin(step).assign_attrs(voxel=step * image.attrs["voxel"])
        caption += f" One voxel in {step} is shown along each axis; the image file has them all."
    content = {
        "bounds": _bounds(image).tolist(),
        "shape": [image.sizes[axis] for axis in "xyz"],
        "start": objects[0]["center"] if objects else [heart(image)[axis] for axis in "xyz"],
        "colours": colormaps["inferno"](np.arange(256), bytes=True).tolist(),
        "layers": [_layer(image[name], objects) for name in _LAYERS if name in image],
        "objects": [
            {key: found[key] for key in ("name", "center", "size")} | {"colour": colour(number)}
            for number, found in enumerate(objects)
        ],
    }
    panels = [
        tag(
            "div.panel",
            tag("canvas", role="img", aria_label=f"A slice across {axis}"),
            tag("label", tag("output"), tag("input", type="range", aria_label=axis)),
        )
        for axis in "zyx"
    ]
    return tag(
        "figure.slices",
        tag("div.controls", tag("div.layers.on-screen"), tag("output.readout")),
        tag("div.panels", *panels),
        tag("canvas.scale", role="img", aria_label="The colour scale"),
        tag("figcaption", caption, tag("span.on-screen", " Click a slice to move the other two.")),
        json_script(content),
    )


def _layer(variable: xr.DataArray, objects: Sequence[Found]) -> dict[str, Any]:
    title = _LAYERS[str(variable.name)]
    values = np.ascontiguousarray(variable.transpose("x", "y", "z").values, "<f4")
    if variable.dtype.kind == "f":
        values = (values.view("<u4") & _KEPT_BITS).view("<f4")
    return {
        "title": title,
        "quantity": variable.attrs.get("long_name", title),
        "units": units_of(variable),
        "top": _top_of_scale(variable, objects),
        "landmarks": _landmarks(variable),
        "values": base64.b64encode(gzip.compress(values.tobytes(), 1, mtime=0)).decode(),
    }


def _landmarks(variable: xr.DataArray) -> list[tuple[float, str]]:
    """Some materials' places on the scale, if it is one of 1/X0."""
    if variable.name != "density" or variable.attrs.get("units") != "1/m":
        return []
    return [(MM_PER_M / material(name).radiation_length, name) for name in _LANDMARKS]


def _top_of_scale(variable: xr.DataArray, objects: Sequence[Found]) -> float:
    """A scale of 1/X0 reaches water and every object, so that air never looks bright."""
    bright = bright_level(variable.values[np.isfinite(variable.values)])
    if landmarks := _landmarks(variable):
        return max(bright, landmarks[0][0], *map(_density, objects))
    return bright


def units_of(variable: xr.DataArray) -> str:
    return str(variable.attrs.get("units", "")).replace("^2", "²").replace("1/m", "m⁻¹")
