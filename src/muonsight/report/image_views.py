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
from muonsight.scene.solids import Solid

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


def space_view(
    image: xr.Dataset, objects: Sequence[Found] | None, cavities: Sequence[Found] = ()
) -> Html:
    """The solids that were fitted or, where none were looked for, two levels of the image."""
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
        holders = {each["inside"] for each in (*objects, *cavities)}
        for number, found in enumerate(objects):
            _add_object(
                space, found, colour(number), _TRANSLUCENT if found["name"] in holders else 1
            )
        for solid in (solid for cavity in cavities for solid in _solids(cavity)):
            space.add_lines(solid_edges(solid), GREY)
        caption = "The objects as fitted." if objects else "The volume that was imaged."
        caption += " Cavities are outlined." * bool(cavities)
    return space.figure(caption + (" Known fixtures are grey." if fixtures else ""))


def _add_object(space: Space, found: Found, own_colour: str, opacity: float) -> None:
    solids = _solids(found)
    for solid in solids:
        space.add_solid(solid, own_colour, opacity)
    highest = max(solids, key=lambda solid: solid.bounds[1, 2])
    top = (*highest.center[:2], highest.bounds[1, 2])
    space.add_label(f"{found['name']}: {claim_of(found)}", top, own_colour)


def _solids(found: Found) -> list[Solid]:
    """Results that were stored before solids were fitted have only a bounding box."""
    fitted = [Solid.model_validate(table) for table in found.get("solids", ())]
    return fitted or [box(found["center"], found["size"])]


def claim_of(found: Found) -> str:
    return found.get("claim", found["material"])


def _density(found: Found) -> float:
    return MM_PER_M / found["radiation_length"]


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
