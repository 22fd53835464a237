"""The changes that a search may try. Each gives options: lists of parts to start a fit from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from muonsight.geometry.poses import turned
from muonsight.objects.outlines import hollowed, outlines, with_volume
from muonsight.objects.parts import EMPTY, FAINTEST, Model, Part
from muonsight.objects.residuals import Excess
from muonsight.objects.sample import carried
from muonsight.physics.constants import MM_PER_M

Options = list[list[Part]]
# Turns that, with none, leave no way for a cube to lie far from all of them.
_TWISTS = 0.7 * np.array([[0, 0, 1.1], [1, 0.4, 0], [-0.4, 1, 0], [0.6, 0.6, 0.8]])
_FULL = 0.5
SLENDER = 6  # a length over a width
_STEEL = 57.0  # 1/m
_SKIN_GAIN = 0.02  # a skin shows far less than its part does, and so needs more muons


def reshaped(part: Part) -> Options:
    """Each other kind of solid that is about as large, and for a compact one, other ways to lie."""
    guesses = outlines(part.surface, 0.0, part.density)
    guesses = [guess for guess in guesses if guess.volume < 4 * part.volume]
    if part.half_size.max() < 2.2 * part.half_size.min():
        box = next(guess for guess in guesses if guess.shape == "box")
        cube = replace(box, half_size=np.full(3, box.half_size.mean()))
        guesses += [replace(cube, level=False, axes=turned(box.axes, twist)) for twist in _TWISTS]
        guesses += [
            replace(cube, level=True, axes=turned(np.eye(3), np.array([0, 0, turn])))
            for turn in (0, 0.8)
        ]
        guesses += [
            replace(cube, shape="cylinder", level=False, axes=np.roll(box.axes, k, 0))
            for k in range(3)
        ]
    guesses = [_in_place_of(guess, part) for guess in guesses]
    walls = (part.wall,) * bool(part.wall)
    return [[replace(guess, walls=walls, fill=part.fill, gain=part.gain)] for guess in guesses]


def rods(part: Part, host: float, rise: float) -> Options:
    """Round bars of steel in place of a slender, level part, with as much more than its `host`.

    A thin bar shows only at its own height, so they lie at several, `rise` mm apart.
    """
    order = np.argsort(part.half_size)
    half, along = part.half_size[order], part.axes[order[-1]]
    if (
        half[2] < SLENDER * half[1]
        or abs(along[2]) > 0.2
        or not host < min(part.density, _STEEL / 2)
    ):
        return []
    area = part.volume / (2 * half[2]) * (part.density - host) / (_STEEL - host)
    along = along * [1, 1, 0] / np.hypot(*along[:2])
    axes = np.array([np.cross([0, 0, 1], along), [0, 0, 1], along])
    size = np.array([*[np.sqrt(area / np.pi)] * 2, half[2]])
    rod = Part("cylinder", part.center, axes, size, _STEEL, gain=part.gain)
    return [[replace(rod, center=np.add(rod.center, (0, 0, step * rise)))] for step in range(-2, 3)]


def lengthened(part: Part, side: int, gain: float) -> Part:
    """By so many mm, at one end of its longest axis."""
    step = np.eye(3)[part.half_size.argmax()] * gain / 2
    return replace(
        part, center=part.center + side * step @ part.axes, half_size=part.half_size + step
    )


def _in_place_of(guess: Part, part: Part) -> Part:
    """As wide as the part and with as much matter, which are what the muons fix best."""
    widening = np.sqrt(part.points[:, :2].var(axis=0).sum() / guess.points[:, :2].var(axis=0).sum())
    guess = replace(guess, half_size=guess.half_size * widening)
    return guess if part.wall else replace(guess, density=part.density * part.volume / guess.volume)


def withdrawn(part: Part, room: Part, margin: float) -> Options:
    """Raised or lowered until it is `margin` mm clear of a floor or ceiling that it pierces."""
    below, above = np.maximum((part.bounds[:, 2] - room.bounds[:, 2]) * (-1, 1), 0)
    if bool(below) == bool(above):
        return []
    rise = below - above + np.sign(below - above) * margin
    return [[replace(part, center=np.add(part.center, (0, 0, rise)))]]


def lined(part: Part) -> Options:
    """As a wall around nothing, and as a skin around much the same matter."""
    part = replace(part, gain=min(part.gain, _SKIN_GAIN))
    skin = replace(hollowed(part, 0.04), density=4 * part.density, fill=0.9 * part.density)
    return [[replace(hollowed(part, 0.2), density=5 * part.density)], [skin]]


def unevenly_lined(part: Part) -> Options:
    """With its own thickness across each axis, as a drum's ends have."""
    return [
        [replace(part, walls=tuple(np.multiply(part.wall, (1, 1, factor))))] for factor in (1, 2)
    ]


def as_one_body(parts: Sequence[Part], body: int) -> Options:
    """Each keeps its place and its matter, and takes the height that their mean density needs."""
    density = np.exp(
        np.average(
            np.log([part.density for part in parts]),
            weights=[part.volume * part.density for part in parts],
        )
    )

    def member(part: Part) -> Part:
        upright = np.eye(3)[abs(part.axes[:, 2]).argmax()] * (part.shape == "box" and not part.wall)
        half = part.half_size * (part.density / density) ** upright
        return replace(part, body=body, density=float(density), half_size=half)

    def squared(part: Part) -> Part:
        box = next(guess for guess in outlines(part.surface, 0.0, 0) if guess.kind == ("box", True))
        return part if part.wall else replace(_in_place_of(box, part), gain=part.gain)

    return [[member(part) for part in parts], [member(squared(part)) for part in parts]]


def emptied(part: Part) -> Options:
    return [[replace(part, fill=EMPTY) if part.wall else replace(part, density=EMPTY)]]


def filled(part: Part, around: float) -> Options:
    """Light matter in place of a void, and taller, so that as much is missing."""
    inner = replace(part.layers[-1], density=0.3 * around, level=part.level)
    upright = np.eye(3)[abs(part.axes[:, 2]).argmax()] * (part.shape == "box")
    taller = replace(inner, half_size=inner.half_size * 1.4**upright)
    if not part.wall:
        return [[inner], [taller]]
    walls = np.maximum(part.half_size - taller.half_size, part.wall / 2)
    return [
        [replace(part, fill=inner.density)],
        [replace(part, fill=inner.density, walls=tuple(walls))],
    ]


def freed(part: Part) -> Options:
    """With what is inside no longer held to the middle."""
    return [list(map(replace, part.layers))]


def unlined(part: Part) -> Options:
    share = part.layers[1].volume / part.volume
    return [
        [
            replace(
                part,
                walls=(),
                fill=EMPTY,
                density=part.density + share * (part.fill - part.density),
            )
        ]
    ]


def absorbed(host: Part, part: Part) -> Options:
    """The host alone, with as much matter as both had, and also a little larger.

    Muons that pass just outside a face have no gradient, so a fit may stall short of them.
    """
    if host.wall:
        return [[replace(host)]]
    share = host.contains(part.points).mean() * part.volume / host.volume
    density = host.density + share * (part.density - host.density)
    return [
        [replace(with_volume(host, host.volume * factor), density=density / factor)]
        for factor in (1, 1.03)
    ]


def joined(parts: Sequence[Part], reach: float) -> Options:
    """One solid in place of several, if they fill it, or line it to within `reach` mm."""
    volumes = np.array(
        [part.volume - sum(inner.volume for inner in part.layers[1:]) for part in parts]
    )
    density = float(np.average([part.density for part in parts], weights=volumes))
    options = []
    for guess in outlines(np.concatenate([part.surface for part in parts]), 0.0, density)[:3]:
        share, guess = (
            volumes.sum() / guess.volume,
            replace(guess, gain=max(part.gain for part in parts)),
        )
        if share > _FULL:
            factor = min(share, 1) ** 0.5
            options.append(
                [replace(with_volume(guess, guess.volume * factor), density=density * factor)]
            )
        elif (
            np.mean(np.any([part.contains(guess.surface, reach) for part in parts], axis=0)) > _FULL
        ):
            options.append([hollowed(guess, share)])
    return options


def split(part: Part) -> Options:
    """Two boxes, side by side along each of its axes."""
    options = []
    for along in np.eye(3):
        box = with_volume(replace(part, shape="box"), part.volume)
        step, half = box.half_size * along / 2 @ box.axes, box.half_size * (1 - along / 2)
        options.append(
            [replace(box, center=box.center + side * step, half_size=half) for side in (-1, 1)]
        )
    return options


def added(model: Model, excess: Excess) -> Options:
    """A part where the muons want more or less matter, as tall as it is wide, or flat."""
    host = float(np.median(model.density_at(excess.points)))
    options, patch = [], excess.motion.inverse(excess.points)
    for height in (excess.width, excess.width / 4):
        change = excess.lengths * MM_PER_M / height
        density = max(host + change, 0.15 * host, FAINTEST / 4)
        rise = np.array([0, 0, max(height - excess.cell, 0) / 2])
        points = np.r_[patch - rise, patch + rise]
        guesses = outlines(points, excess.cell / 2, min(density, 300))
        options += [[replace(carried(g, excess.motion), gain=excess.gain)] for g in guesses[:2]]
    return rods(options[0][0], host, excess.cell) + options


def missing(model: Model, excess: Excess) -> Options:
    """Where the muons want less of a known object, all of it may be gone."""
    middle = excess.points.mean(axis=0, keepdims=True)
    return [
        [replace(part, known=None, body=None, density=EMPTY, gain=excess.gain)]
        for part in model.parts
        if part.known
        and part.density >= FAINTEST
        and excess.lengths < 0
        and part.contains(middle)[0]
    ][-1:]
