"""What is fitted: a few solids, each of even matter. Lengths are from the volume's centre."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from muonsight.geometry import packed
from muonsight.geometry.forms import probe
from muonsight.geometry.forms.form import Form
from muonsight.geometry.poses import Motion, small_motion
from muonsight.geometry.shapes import SHAPES
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import Material
from muonsight.physics.typical_matter import loss_rate, power, power_and_loss
from muonsight.scene.model import Scene

EMPTY = 0.0  # the density of a void
FAINTEST = 0.6  # 1/m, half that of dry wood: anything lighter counts as empty
NO_HAZE = (1e-6, 1e-6, 1e-6, 1.0, 1.0)  # for a `Model` whose site has the sheets
_SLIMMEST = 0.01  # mm, of what a wall leaves inside


@dataclass(frozen=True, eq=False)
class Part:
    """A box, cylinder or sphere. With `walls`, it has other matter within: its `fill`.

    A known part may have a `form` instead. It can then be moved, but not stretched.
    """

    shape: str
    center: np.ndarray
    axes: np.ndarray
    half_size: np.ndarray
    density: float  # 1/X0 in 1/m
    level: bool = True  # it turns only about the vertical
    walls: tuple[float, ...] = ()  # one thickness, or one across each of its axes
    fill: float = EMPTY
    known: Material | None = None  # its place is then fixed, and its density nearly so
    body: int | None = None  # parts of one body share their density
    gain: float = np.inf  # in log-likelihood, for each muon that passes near it
    form: Form | None = None

    @cached_property
    def bounds(self) -> np.ndarray:
        form, axes = self.form, self.axes
        reach = form.reach(axes) if form else SHAPES[self.shape].reach(self.half_size, axes)
        return np.array([self.center - reach, self.center + reach])

    @property
    def volume(self) -> float:
        """Of all within its outer surface."""
        return self.form.volume if self.form else float(SHAPES[self.shape].volume(self.half_size))

    @property
    def wall(self) -> float:
        return min(self.walls, default=0.0)

    @property
    def kind(self) -> tuple[str, bool]:
        return self.shape, self.level

    @cached_property
    def layers(self) -> tuple["Part", ...]:
        """The plain solids that make it up: the whole, and then what is within its wall."""
        if not self.wall:
            return (self,)
        inner = np.maximum(self.half_size - self.walls, _SLIMMEST)
        whole = replace(self, walls=(), fill=EMPTY)
        return whole, replace(whole, half_size=inner, density=self.fill)

    @cached_property
    def row(self) -> np.ndarray:
        return packed.pack([self])[0]

    @cached_property
    def matter(self) -> np.ndarray:
        """Power and loss, as (value or slope in ln(density), power or loss)."""
        if self.known:
            factor = self.density * self.known.radiation_length / MM_PER_M
            return np.array([power_and_loss(self.known)] * 2) * factor
        return typical(self.density)

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        if self.form:
            return probe.contains(self.form, (points - self.center) @ self.axes.T, margin)
        half = np.maximum(self.half_size + margin, _SLIMMEST)
        return SHAPES[self.shape].gauge((points - self.center) @ self.axes.T / half) < 1

    @cached_property
    def points(self) -> np.ndarray:
        """Spread evenly within its outer surface."""
        if self.form:
            return self.center + probe.points_within(self.form) @ self.axes
        return self.center + _unit_points(self.shape) * self.half_size @ self.axes

    def within(self, other: "Part") -> bool:
        return bool(other.contains(self.points).mean() > 0.9)

    def near(self, other: "Part", margin: float = 0.0) -> bool:
        """Whether their bounding boxes come within a margin of each other."""
        (low, high), (other_low, other_high) = self.bounds, other.bounds
        return bool((np.maximum(low - other_high, other_low - high) <= margin).all())

    def touches(self, other: "Part", margin: float) -> bool:
        pairs = (self, other), (other, self)
        return self.near(other, margin) and any(
            a.contains(b.surface, margin).any() for a, b in pairs
        )

    @cached_property
    def surface(self) -> np.ndarray:
        """Points on its outer surface."""
        if self.form:
            return self.center + probe.points_on(self.form) @ self.axes
        unit = _unit_points(self.shape)
        return (
            self.center
            + unit / SHAPES[self.shape].gauge(unit)[:, None] * self.half_size @ self.axes
        )


def typical(density: float) -> np.ndarray:
    root = density**0.5
    return np.array([power(root), loss_rate(root)], float).T * [[1], [density]]


@cache
def _unit_points(shape: str) -> np.ndarray:
    cube = probe.even_points(2000)
    return cube[SHAPES[shape].gauge(cube) < 1]


@dataclass(frozen=True)
class Model:
    """A later part replaces an earlier one. The known come first, and then the largest."""

    parts: tuple[Part, ...]
    lag: float = 0.5  # mm
    noise: float = 1.0  # on the variance of the track fits, for a resolution that is a little off
    # What lies under the whole of the planes. First, in 1/m: throughout the gap, and in a sheet
    # above and one below the volume. Then each sheet's distance from the volume over that from its
    # plane.
    haze: tuple[float, ...] = (0.003, 0.05, 0.05, 1.0, 1.0)
    # What corrects each pose but the first, if they are fitted: a shift, and a turn as a vector.
    poses: tuple[tuple[float, ...], ...] = ()

    @property
    def found(self) -> list[Part]:
        return [part for part in self.parts if not part.known]

    @property
    def layers(self) -> list[Part]:
        return [layer for part in self.parts for layer in part.layers]

    def correction(self, pose: int) -> Motion:
        if not 0 < pose <= len(self.poses):
            return Motion()
        return small_motion(np.array(self.poses[pose - 1]))

    def swapped(self, old: Collection[Part], new: Iterable[Part] = ()) -> "Model":
        parts = [*(part for part in self.parts if part not in old), *new]
        parts.sort(key=lambda part: -np.inf if part.known else -part.volume)
        return replace(self, parts=tuple(parts))

    def replaced(self, old: Sequence[Part], new: Sequence[Part]) -> "Model":
        """One for one, each in the other's place."""
        successors = dict(zip(old, new, strict=True))
        return replace(self, parts=tuple(successors.get(part, part) for part in self.parts))

    def density_at(self, points: np.ndarray) -> np.ndarray:
        densities = np.zeros(len(points))
        for layer in self.layers:
            densities[layer.contains(points)] = layer.density
        return densities


def known_parts(scene: Scene) -> tuple[Part, ...]:
    """Known objects of one material are one body, since their errors in density go together."""
    materials = list(dict.fromkeys(solid.matter for solid in scene.known_objects))
    return tuple(
        Part(
            solid.shape,
            np.subtract(solid.center, scene.region.center),
            solid.axes,
            solid.half_size,
            MM_PER_M / solid.matter.radiation_length,
            known=solid.matter,
            body=-1 - materials.index(solid.matter),
            form=solid.form,
        )
        for solid in scene.known_objects
    )
