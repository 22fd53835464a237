"""A whole scene, and the checks that involve more than one of its tables."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from muonsight.runtime.errors import InputError, suggestion
from muonsight.scene.contents import by_material
from muonsight.scene.detector import Detector
from muonsight.scene.fields import Coordinate, Table
from muonsight.scene.hit_format import HitFormat
from muonsight.scene.plane import Plane
from muonsight.scene.solids import Solid
from muonsight.scene.source import Source
from muonsight.scene.volume import Volume

MAX_OBJECTS = 2000
MAX_PROBES = 256
_COVERING = 0.5  # the share of a plane that a slab between two planes must cover
_SPOILING = 0.3  # radiation lengths, beyond which a hit adds nothing to a track


class Scene(Table):
    """A rig and what is in it. Make one with `load_scene`."""

    probes: Annotated[tuple[Coordinate, ...], Field(max_length=MAX_PROBES)] = ()
    detector: Detector
    volume: Volume | None = None
    source: Source = Source()
    hits: HitFormat = HitFormat()
    objects: Annotated[
        tuple[Solid, ...],
        Field(alias="object", max_length=MAX_OBJECTS),
        AfterValidator(by_material),
    ] = ()
    _path: Path | None = PrivateAttr(None)
    _up: tuple[float, ...] = PrivateAttr((0.0, 0.0, 1.0))

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = Counter(solid.name for solid in self.objects if solid.name)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"two objects are named {repeated[0]!r}. Rename one.")
        if self.detector.is_level:
            self._check_level_rig()
        elif not self.volume:
            raise ValueError("planes that are not all level need a [volume] between them. Add it.")
        elif self.probes:
            raise ValueError("`probes` need level planes. Remove them.")
        return self

    def _check_level_rig(self) -> None:
        planes = self.detector.planes
        if self.volume:
            self._check_volume(self.volume)
        if min(map(len, self.sides)) < 2 and not self.detector.gives_directions:
            raise ValueError(
                "tracks need two or more planes on each side of the volume, or two in all that "
                "give directions too. Check `planes`, and put [volume] between the upper and the "
                "lower ones."
            )
        if any(not min(planes) <= height <= max(planes) for height in self.probes):
            raise ValueError(
                f"`probes` must lie within the planes, {min(planes):g} to {max(planes):g}."
            )

    def _check_volume(self, volume: Volume) -> None:
        low, high = volume.bounds
        planes, slack = np.array(self.detector.planes), 1e-3 * volume.voxel
        crossed = ((planes > low[2] + slack) & (planes < high[2] - slack)).any()
        if crossed or low[2] >= planes.max() or high[2] <= planes.min():
            raise ValueError(
                f"[volume] spans z = {low[2]:g} to {high[2]:g} mm, which is not between the upper "
                f"and lower planes (at {', '.join(f'{z:g}' for z in planes)}). Move or shrink it."
            )
        edge_low, edge_high = self.detector.bounds
        if (low[:2] >= edge_high).any() or (high[:2] <= edge_low).any():
            raise ValueError(
                f"[volume] lies outside the planes, which span x = {edge_low[0]:g} to "
                f"{edge_high[0]:g} and y = {edge_low[1]:g} to {edge_high[1]:g} mm. Move it."
            )

    @property
    def path(self) -> Path | None:
        """The file that the scene was read from."""
        return self._path

    @property
    def up(self) -> np.ndarray:
        """Towards the zenith, which in the scene of a `Viewpoint` need not be along z."""
        return np.array(self._up)

    @property
    def label(self) -> str:
        """What to call the scene in a message."""
        return str(self._path or "the scene")

    @property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the planes above and of those below, each from the top down.

        They part at the volume or, without one, at the widest gap that leaves two on each side.
        """
        order = np.argsort(self.detector.planes)[::-1]
        heights = np.array(self.detector.planes)[order]
        if self.volume:
            above = int((heights > self.volume.center[2]).sum())
        else:
            gaps = -np.diff(heights)
            above = max(
                range(2, len(order) - 1),
                key=lambda count: (round(gaps[count - 1], 6), -abs(2 * count - len(order))),
                default=1,
            )
        return order[:above], order[above:]

    def slabs(self, side: int) -> list[Solid]:
        """The known level slabs between the planes above (0) or below (1), as in a spectrometer."""
        heights, (low, high) = np.take(self.detector.planes, self.sides[side]), self.detector.bounds

        def covers(solid: Solid) -> bool:
            shared = np.ptp(solid.bounds[:, :2].clip(low, high), axis=0)
            is_slab = solid.shape != "sphere" and not solid.form
            return is_slab and shared.prod() > _COVERING * (high - low).prod()

        between = (s for s in self.known_objects if heights[-1] < s.center[2] < heights[0])
        return list(filter(covers, between))

    def tracking_planes(self, side: int) -> np.ndarray:
        """The planes that give a side's track: all but those behind thick slabs, if two remain."""
        planes, slabs = self.sides[side], self.slabs(side)
        distances = abs(np.take(self.detector.planes, planes) - self.gap[side])
        behind = np.zeros(len(planes))
        for slab in slabs:
            lengths = np.ptp(slab.bounds[:, 2]) / slab.matter.radiation_length
            behind += lengths * (distances > abs(slab.center[2] - self.gap[side]))
        return planes[behind <= np.sort(behind)[:2].max() + _SPOILING]

    @property
    def last_plane(self) -> Plane:
        """The one that a muon must reach. Of planes that are placed one by one, two suffice."""
        lower = self.sides[1]
        return self.detector.layout[(lower[:2] if self.detector.plane else lower)[-1]]

    @property
    def gap(self) -> tuple[float, float]:
        """The heights at which muons enter and leave: those of the two innermost planes."""
        upper, lower = self.sides
        return self.detector.planes[upper[-1]], self.detector.planes[lower[0]]

    @property
    def region(self) -> Volume:
        """The volume to image: the scene's own, or all the space between the inner planes."""
        if self.volume:
            return self.volume
        top, bottom = self.gap
        size = np.array([*self.detector.size, top - bottom])
        return Volume.within((*self.detector.center, (top + bottom) / 2), size)

    @property
    def known_objects(self) -> list[Solid]:
        """The only objects whose material an analysis may use."""
        return [solid for solid in self.objects if solid.known]

    def find(self, name: str) -> Solid:
        """The object of this name."""
        named = {solid.name: solid for solid in self.objects if solid.name}
        if name not in named:
            hint = suggestion(name, named) or f" It has: {', '.join(named) or 'none'}."
            raise InputError(f"{self.label} has no object named {name!r}.{hint}")
        return named[name]
