"""An image, or the objects that were found in it, in 3D."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from muonsight.report.digits import units_of
from muonsight.report.found import Found, bounds_of, is_object, solids_of, title_of
from muonsight.report.markup import Html
from muonsight.report.meshes import MOST_FACES, level_surface
from muonsight.report.slice_views import top_of_scale
from muonsight.report.slices import image_bounds
from muonsight.report.space import GREY, Space, colour
from muonsight.scene.model import Scene

_TRANSLUCENT, _FAINT = 0.2, 0.08


def known_scene(image: xr.Dataset) -> Scene:
    """The image's scene, less the objects that an analysis may not know of."""
    scene = Scene.model_validate_json(image.attrs["scene"])
    return scene.model_copy(update={"objects": tuple(scene.known_objects)})


def levels_view(image: xr.Dataset) -> Html:
    space, remark = _with_fixtures(image)
    bright, voxel = top_of_scale(image["density"], []), float(image.attrs["voxel"])
    for share, opacity in ((0.5, 1), (0.125, _TRANSLUCENT)):
        field = image["density"] / (2 * share * bright)
        space.add_surface(level_surface(field, voxel, MOST_FACES // 2), colour(0), opacity)
    units = units_of(image["density"])
    return space.figure(f"Surfaces at {bright / 2:.3g} and {bright / 8:.3g} {units}.{remark}")


def found_view(image: xr.Dataset, everything: Sequence[Found]) -> Html:
    space, remark = _with_fixtures(image)
    bounds = list(map(bounds_of, everything))
    opacities = [_opacity(found, bounds) for found in everything]
    for found, opacity in zip(everything, opacities, strict=True):
        solids = solids_of(found)
        for solid in solids:
            space.add_solid(solid, found["colour"], opacity)
        highest = max(solids, key=lambda solid: solid.bounds[1, 2])
        space.add_label(title_of(found), found["letter"], highest, found["colour"])
    caption = "The objects as fitted." if everything else "The volume that was imaged."
    caption += " Those that are hollow or hold others are see-through." * (
        _TRANSLUCENT in opacities
    )
    return space.figure(caption + " Cavities are outlined." * (0 in opacities) + remark)


def _with_fixtures(image: xr.Dataset) -> tuple[Space, str]:
    space, fixtures = Space(image_bounds(image)), known_scene(image).objects
    at_hand = [fixture for fixture in fixtures if fixture.is_at_hand]
    for fixture in at_hand:
        space.add_solid(fixture, GREY, _FAINT, len(at_hand))
    remark = " Known fixtures are grey." * bool(at_hand)
    return space, remark + " Those whose files are gone are not drawn." * (
        len(at_hand) < len(fixtures)
    )


def _opacity(found: Found, bounds: Sequence[np.ndarray]) -> float:
    """Nothing may hide what lies in it."""
    if not is_object(found):
        return 0
    low, high = own = bounds[found["number"]]
    smaller = (
        other for other in bounds if np.ptp(other, axis=0).prod() < np.ptp(own, axis=0).prod()
    )
    holds = any(
        ((low < at) & (at < high)).all() for at in (other.mean(axis=0) for other in smaller)
    )
    return _TRANSLUCENT if holds or found.get("wall") else 1
