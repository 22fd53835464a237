"""Scenes drawn at random, for testing and training methods.

Each object is wholly inside an earlier one or clear of it, so both engines can simulate them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from muonsight.runtime.errors import InputError, suggestion
from muonsight.scene.files import SceneLike, load_scene, settings_of
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid

_ANY = ("polyethylene", "concrete", "Al", "Ti", "Fe", "Cu", "Pb", "W", "U")
_HEAVY = ("Pb", "W", "U")
_TRIES = 200  # to find a free place for one object


class _Space:
    """A box in which solids are put down clear of one another."""

    def __init__(self, random: np.random.Generator, bounds: np.ndarray, taken: Sequence[Solid]):
        self.random, self.bounds, self.taken = random, bounds, list(taken)
        self.center, self.size = bounds.mean(axis=0), np.ptp(bounds, axis=0)

    def within(self, size: np.ndarray) -> "_Space":
        return _Space(self.random, self.center + np.outer([-0.5, 0.5], size), [])

    def pick(self, names: Sequence[str]) -> str:
        return str(self.random.choice(names))

    def some(self, fewest: int, most: int) -> range:
        return range(self.random.integers(fewest, most + 1))

    def lengths(self, least: float, most: float) -> np.ndarray:
        """Three of them, as shares of the box's shortest edge."""
        return self.size.min() * self.random.uniform(least, most, 3)

    def put(self, shape: str, material: str, size: np.ndarray, **more: Any) -> list[Solid]:
        """The solid at a free place, or nothing if there is none."""
        solid = _solid(shape, material, np.zeros(3), size, **more)
        low, high = self.bounds - solid.bounds
        for _ in range(_TRIES if (low <= high).all() else 0):
            center = self.random.uniform(low, high)
            if not any(_overlap(solid.bounds + center, other.bounds) for other in self.taken):
                self.taken.append(_solid(shape, material, center, size, **more))
                return self.taken[-1:]
        return []

    def fill(self, shape: str, material: str, size: np.ndarray) -> Solid:
        """A body in the middle, for others to lie in."""
        body = _solid(shape, material, self.center, size)
        if any(_overlap(body.bounds, other.bounds) for other in self.taken):
            raise InputError(
                'the rig has known objects in the middle of its volume. Choose the kind "blocks", '
                "which goes around them, or take them out."
            )
        return body


def _solid(shape: str, material: str, center: np.ndarray, size: np.ndarray, **more: Any) -> Solid:
    x, y, z = size.round(1).tolist()
    dimensions: dict[str, dict[str, Any]] = {
        "box": {"size": (x, y, z)},
        "cylinder": {"radius": x / 2, "height": z},
        "sphere": {"radius": x / 2},
    }
    place = {"shape": shape, "material": material, "center": center.round(1).tolist()}
    return Solid.model_validate(place | dimensions[shape] | more)


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(((first[0] < second[1] + 1) & (second[0] < first[1] + 1)).all())


def _blocks(space: _Space) -> Iterator[Solid]:
    for _ in space.some(2, 5):
        shape, turns = space.pick(["box", "cylinder", "sphere"]), space.random.integers(180, size=3)
        turned = {} if shape == "sphere" else {"rotation": turns.tolist()}
        yield from space.put(shape, space.pick(_ANY), space.lengths(0.2, 0.45), **turned)


def _bricks(space: _Space) -> Iterator[Solid]:
    for _ in space.some(1, 2):
        size, turn = space.lengths(0.4, 0.7) * [1.4, 1, 0.7], int(space.random.integers(180))
        yield from space.put("box", space.pick(["Al", "Fe", "Cu", "Pb"]), size, rotation=turn)


def _drum(space: _Space) -> Iterator[Solid]:
    size = np.array([space.size[:2].min()] * 2 + [space.size[2]]) * space.random.uniform(0.8, 0.9)
    yield space.fill("cylinder", "concrete", size)
    inside = space.within(size * [0.69, 0.69, 0.9])  # a square within the circle
    yield from inside.put("sphere", "air", inside.lengths(0.25, 0.35))
    for material in (space.pick(_HEAVY), *(space.pick(_ANY[4:]) for _ in space.some(0, 2))):
        shape, turn = space.pick(["box", "cylinder"]), int(space.random.integers(180))
        yield from inside.put(shape, material, inside.lengths(0.15, 0.3), rotation=turn)


def _bars(space: _Space) -> Iterator[Solid]:
    size = 0.85 * space.size
    yield space.fill("box", "concrete", size)
    inside = space.within(0.97 * size)
    for _ in space.some(3, 6):
        along, width = int(space.random.integers(2)), inside.lengths(0.08, 0.18)[0]
        bar, lying = np.array([width, width, 0.95 * size[along]]), [90 * along, 90 - 90 * along, 0]
        yield from inside.put("cylinder", "Fe", bar, rotation=lying)


def _pallet(space: _Space) -> Iterator[Solid]:
    if space.random.random() < 0.5:
        yield from space.put("box", space.pick(_HEAVY), np.full(3, space.lengths(0.1, 0.16)[0]))
    for _ in space.some(0, 2):
        yield from space.put("box", "Fe", space.lengths(0.12, 0.25))
    for _ in space.some(5, 12):
        goods = space.pick(["polyethylene", "water", "glass", "Al", "Fe"])
        packed = round(space.random.uniform(0.2, 1.2), 2)
        yield from space.put("box", goods, space.lengths(0.25, 0.5), density=packed)


def _rig(
    planes: list[int], width: int, size: list[int], voxel: int, **detector: float
) -> dict[str, Any]:
    heights = [*planes, *(-height for height in reversed(planes))]
    return {
        "detector": {"planes": heights, "size": [width, width], **detector},
        "volume": {"center": [0, 0, 0], "size": size, "voxel": voxel},
        "source": {"momentum_scale_error": 0},  # simulated muons have the assumed spectrum
    }


class _Kind(NamedTuple):
    contents: Callable[[_Space], Iterator[Solid]]
    rig: dict[str, Any]


KINDS = {
    "blocks": _Kind(_blocks, _rig([420, 320, 220], 700, [400, 400, 300], 10, resolution=0.1)),
    "bricks": _Kind(_bricks, _rig([400, 150], 500, [320, 320, 160], 20, resolution=0, pitch=5)),
    "drum": _Kind(_drum, _rig([640, 520, 400], 1100, [640, 640, 720], 20, resolution=0.2)),
    "bars": _Kind(_bars, _rig([400, 280, 160], 800, [500, 500, 200], 10, resolution=0.1)),
    "pallet": _Kind(_pallet, _rig([800, 650, 500], 1800, [1200, 800, 800], 40, resolution=0.5)),
}


def random_scene(kind: str = "blocks", seed: int = 0, *, rig: SceneLike | None = None) -> Scene:
    """Draw a scene at random. The same arguments always give the same scene.

    Args:
        kind: What to draw. "blocks" are two to five solids at any angle, from plastic to uranium.
            "bricks" are one or two of metal. A "drum" is concrete that holds heavy metal and a
            void. "bars" are steel in a concrete slab. A "pallet" has light goods and blocks of
            steel and, one time in two, a cube of heavy metal. An object that finds no room is
            left out.
        seed: Any whole number from 0 up.
        rig: A scene whose planes, volume, source and `known` objects are kept. The contents are
            scaled to its volume. By default each kind has a rig that suits it.
    """
    if kind not in KINDS:
        hint = suggestion(kind, KINDS) or f" Choose from {', '.join(KINDS)}."
        raise InputError(f"no kind of random scene is named {kind!r}.{hint}")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed must be a whole number, 0 or more, not {seed}.")
    empty = load_scene(KINDS[kind].rig if rig is None else rig)
    space = _Space(np.random.default_rng(seed), empty.region.bounds, empty.known_objects)
    objects = (*empty.known_objects, *KINDS[kind].contents(space))
    return load_scene(settings_of(empty.model_copy(update={"objects": objects})))
