"""The object to be named, and no more of its scene than analysis may know."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from muonsight.geometry.forms import probe
from muonsight.identification import chords
from muonsight.runtime.errors import InputError
from muonsight.scene.model import Scene
from muonsight.scene.solids import UNKNOWN, Solid
from muonsight.tracking.tracks import Tracks

_SLACK = 2.0  # mm by which two scenes' lengths may differ, as they do after an alignment


@dataclass(frozen=True)
class Specimen:
    """`scene` holds the known fixtures and, stripped of its material, the object called `name`."""

    scene: Scene
    name: str

    @classmethod
    def of(cls, scene: Scene, name: str) -> "Specimen":
        named = scene.find(name)
        (top, bottom), (low, high) = scene.gap, named.bounds[:, 2]
        if low >= top or high <= bottom:
            raise InputError(
                f"{scene.label}: object {name!r} is not between the inner planes, at {top:g} and "
                f"{bottom:g} mm, so no scattering in it is measured. Check its `center`."
            )
        blank = named.model_copy(update={"material": UNKNOWN, "density": None, "known": False})
        objects = tuple(
            blank if solid is named else solid
            for solid in scene.objects
            if solid is named or solid.known
        )
        return cls(scene.model_copy(update={"objects": objects}), name)

    @cached_property
    def solid(self) -> Solid:
        return self.scene.find(self.name)

    @property
    def depth(self) -> float:
        """The path, in mm, of an upright muon through the object's centre."""
        top, bottom = self.scene.gap
        if form := self.solid.form:  # its centre may be empty, so take one of its longer paths
            return min(probe.long_chord(form, tuple(self.solid.axes[:, 2])), top - bottom)
        half, upright = self.solid.half_size, np.abs(self.solid.axes[:, 2])
        reaches = {
            "box": upright / half,
            "cylinder": (np.hypot(*upright[:2]) / half[0], upright[2] / half[2]),
            "sphere": 1 / half,
        }
        return min(2 / float(np.max(reaches[self.solid.shape])), top - bottom)

    def depths_crossed(self, tracks: Tracks) -> np.ndarray:
        """The height, in mm, that each incoming track would fall inside the object's outline."""
        enter, leave = chords.spans(self.solid, chords.incoming_lines(tracks), tracks.bottom)
        return enter - leave

    def crossing(self, tracks: Tracks) -> Tracks:
        """The tracks that point through the object, however little of it they cross."""
        return tracks[np.flatnonzero(self.depths_crossed(tracks))]

    def difference(self, other: "Specimen") -> str | None:
        """The first thing that would make a model of one wrong for the other."""
        theirs = other._traits()
        return next(
            (what for what, mine in self._traits().items() if _differ(mine, theirs[what])), None
        )

    def _traits(self) -> dict[str, list[Any]]:
        detector, source = self.scene.detector, self.scene.source
        fixtures = [solid for solid in self.scene.objects if solid.known]
        return {
            "the heights of the planes": sorted(detector.planes),
            "the size of the planes": list(detector.size),
            "what the planes are made of": [detector.matter, f"{detector.thickness:g}"],
            "the source": [source.model_dump(exclude={"file", "rate", "momentum_scale_error"})],
            "how momentum is measured": [
                detector.momentum_measured,
                f"{detector.momentum_resolution:g}",
            ],
            "the object's shape, size or rotation": _form(self.solid),
            "the known objects": [
                trait
                for solid in fixtures
                for trait in (solid.matter, *solid.center, *_form(solid))
            ],
        }


def _form(solid: Solid) -> list[Any]:
    sizes = [f"{half:.3g}" for half in (*solid.half_size, solid.volume)]
    return [solid.shape, *sizes, *np.degrees(np.arccos(np.abs(solid.axes[:, 2])))]


def _differ(mine: list[Any], theirs: list[Any]) -> bool:
    return len(mine) != len(theirs) or any(
        abs(a - b) > _SLACK if isinstance(a, float) else a != b
        for a, b in zip(mine, theirs, strict=True)
    )
