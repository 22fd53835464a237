"""The variants of a detector that a plan compares."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from muonsight.identification.momentum_use import check_bins
from muonsight.runtime.errors import InputError
from muonsight.scene.files import checked, settings_of
from muonsight.scene.model import Scene

EXACT = "exact"
MAX_DESIGNS = 24
_CLEARANCE = 10.0  # mm


@dataclass(frozen=True)
class Design:
    name: str
    scene: Scene
    bins: int | None  # as `train` takes `momentum_bins`


def designs(
    scene: Scene,
    resolutions: Sequence[float],
    spacings: Sequence[float],
    momentum_bins: Sequence[int | str],
    spectrometers: Sequence[float],
) -> list[Design]:
    """Every combination. An empty list keeps what the scene has."""
    own_bins = len(scene.detector.momentum_edges) + 1
    choices = list(
        product(
            dict.fromkeys(resolutions) or [None],
            dict.fromkeys(spacings) or [None],
            dict.fromkeys(momentum_bins) or [own_bins],
            dict.fromkeys(spectrometers) or [None],
        )
    )
    if len(choices) > MAX_DESIGNS:
        raise InputError(f"{len(choices)} designs are past the limit of {MAX_DESIGNS}. Give fewer.")
    return list({each.name: each for each in (_design(scene, *one) for one in choices)}.values())


def _design(
    scene: Scene,
    resolution: float | None,
    spacing: float | None,
    bins: int | str,
    iron: float | None,
) -> Design:
    settings = settings_of(scene.model_copy(update={"probes": ()}))
    detector, parts = settings["detector"], []
    if scene.detector.plane and (spacing is not None or iron):
        raise InputError(
            "spacings and spectrometers can be varied only for a rig that is given by `planes`. "
            "For [[detector.plane]], plan a scene of each design."
        )
    if resolution is not None:
        detector["resolution"] = resolution
    if spacing is not None:
        detector["planes"] = _spaced_planes(scene, spacing)
        parts.append(f"planes {spacing:g} mm apart")
    if iron is not None:
        parts.append(f"{iron:g} mm spectrometer" if iron else "no spectrometer")
    if iron:
        _add_spectrometer(settings, scene, iron)
    if bins == EXACT:
        detector["momentum_edges"] = ()
        parts.append("exact momentum")
    elif isinstance(bins, str):
        raise InputError(f"momentum bins must be a number or {EXACT!r}, not {bins!r}.")
    else:
        check_bins(bins)
        parts.append(f"{bins} momentum bins" if bins > 1 else "no momentum")

    changed = checked(Scene, settings, f"{scene.label}, as changed by the plan")
    changed._path = scene.path
    sigmas = " × ".join(dict.fromkeys(f"{sigma:g}" for sigma in changed.detector.blurs))
    name = ", ".join([f"{sigmas} mm resolution", *parts])
    return Design(name, changed, None if isinstance(bins, str) else bins)


def _add_spectrometer(settings: dict[str, Any], scene: Scene, iron: float) -> None:
    """A slab of iron under the lowest plane, and two more planes, spaced as the lower ones."""
    detector = settings["detector"]
    if scene.detector.gives_directions or not iron > 0:
        raise InputError("a spectrometer needs over 0 mm of iron, and two planes or more a side.")
    lower = np.take(detector["planes"], scene.sides[1])
    top = lower.min() - scene.detector.thickness - _CLEARANCE
    slab = {
        "center": [*scene.detector.center, top - iron / 2],
        "size": [*scene.detector.size, iron],
    }
    slab_keys = {"shape": "box", "material": "Fe", "known": True}
    first = top - iron - _CLEARANCE
    settings["object"] = [*settings["object"], slab | slab_keys]
    settings["volume"] = scene.region.model_dump()
    detector["planes"] = [*detector["planes"], first, first - np.ptp(lower)]
    detector["efficiency"] = [*scene.detector.efficiencies, *[scene.detector.efficiencies[-1]] * 2]
    for key in ("shifts", "rotations", "tilts"):
        detector.pop(key, None)


def _spaced_planes(scene: Scene, spacing: float) -> list[float]:
    """The inner planes stay, and the others follow them outwards at equal steps."""
    if not spacing > 0:
        raise InputError(f"the planes' spacing must be above 0 mm, not {spacing}.")
    if scene.detector.gives_directions:
        raise InputError(
            f"{scene.label} has one plane on each side, so there is no spacing to vary."
        )
    (upper, lower), (top, bottom) = scene.sides, scene.gap
    heights = {plane: top + step * spacing for step, plane in enumerate(upper[::-1])}
    heights |= {plane: bottom - step * spacing for step, plane in enumerate(lower)}
    return [heights[plane] for plane in sorted(heights)]
