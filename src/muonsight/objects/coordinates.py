"""The numbers that a fit varies, and their prior.

A part has its place, its turn, and the logarithms of its half sizes, density, fill and walls. Muons
fix the product of a density and a height far better than either, and in logarithms that valley is
straight. Steps are always taken from the present model, so turns stay small.
"""

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

import numpy as np

from muonsight.forward import solids
from muonsight.forward.lag import LONGEST as LONGEST_LAG
from muonsight.forward.lag import PRICE as LAG_PRICE
from muonsight.forward.placed import POSE_ERRORS
from muonsight.geometry.poses import turned
from muonsight.objects.parts import FAINTEST, Model, Part
from muonsight.physics.constants import MM_PER_M

PLACE, TURN, SIZE, DENSITY, FILL, WALL, NUMBERS = 0, 3, 6, 9, 10, 11, 14
WHOLE = 7  # the whole model's numbers are ln(lag), ln(noise) and ln(haze)

# Gaussian priors, as a centre and a width for each. They say only what is absurd.
_PRIORS = np.array(
    [(0, 3000)] * 3
    + [(0, 0.5)] * 3
    + [(math.log(40), 1.5)] * 3
    + [(math.log(30), 2.5), (math.log(5), 2.5)]
    + [(math.log(5), 2)] * 3
).T
_EVEN = np.eye(NUMBERS)[SIZE:DENSITY].sum(axis=0)  # sizes are even in mm, not in their logarithm
_WHOLE_PRIORS = np.array(
    [
        (math.log(1), 2),
        (0, 0.3),
        *((math.log(haze), 2.5) for haze in Model.haze[:3]),
        (0, 1.7),
        (0, 1.7),
    ]
).T
# More noise would pass for a slab, and haze that could be seen must be listed as an object.
_CEILINGS, _SOFTNESS = np.log([LONGEST_LAG, 10, FAINTEST / 2, *[np.inf] * 4]), 0.03
_DENSEST = 330.0  # 1/m: nothing that is found in bulk has a radiation length under 3 mm
_SIZE_TIES = {"box": (0, 1, 2), "cylinder": (0, 0, 2), "sphere": (0, 0, 0)}


def free_numbers(part: Part) -> dict[int, Hashable]:
    """Those that a part has. Numbers with one key move together, in all parts if it is a pair."""
    if part.known:
        return {} if part.known.is_gas else {DENSITY: ("body", part.body)}
    keys: dict[int, Hashable] = {PLACE + axis: PLACE + axis for axis in range(3)}
    keys |= {SIZE + axis: SIZE + tie for axis, tie in enumerate(_SIZE_TIES[part.shape])}
    upright = part.shape == "cylinder" and abs(part.axes[2, 2]) > 0.999
    turns = [2] if part.level else [0, 1, 2]
    if part.shape == "sphere" or (part.level and upright):
        turns = []
    keys |= {TURN + axis: TURN + axis for axis in turns}
    if part.density:
        keys[DENSITY] = DENSITY if part.body is None else ("body", part.body)
    if part.fill:
        keys[FILL] = FILL
    ties = {0: (), 1: (0, 0, 0), 3: _SIZE_TIES[part.shape]}[len(part.walls)]
    return keys | {WALL + axis: WALL + tie for axis, tie in enumerate(ties)}


def _values(part: Part) -> np.ndarray:
    logs = np.log(
        [*part.half_size, part.density or 1, part.fill or 1, *np.resize(part.walls or 1, 3)]
    )
    return np.concatenate([part.center, np.zeros(3), logs])


def moved(part: Part, step: np.ndarray) -> Part:
    factors = np.exp(step[SIZE:])
    return replace(
        part,
        center=part.center + step[:TURN],
        axes=turned(part.axes, step[TURN:SIZE]) if step[TURN:SIZE].any() else part.axes,
        half_size=part.half_size * factors[:3],
        density=part.density * factors[DENSITY - SIZE],
        walls=tuple(part.walls * factors[WALL - SIZE :][: len(part.walls)]),
        fill=part.fill * factors[FILL - SIZE],
    )


@dataclass(frozen=True)
class Coordinates:
    """A step has one entry for each column of `ties`."""

    places: tuple[int, ...]  # of the free parts, in the model
    ties: np.ndarray  # (free part, its number, column)
    whole: np.ndarray  # (number of the whole, column)
    poses: np.ndarray  # (pose but the first, its number, column)
    doubt: float  # of ln(density): how far any may be misread, through the spectrum and the model

    @classmethod
    def of(
        cls, model: Model, free: Collection[Part], doubt: float, whole: bool = False
    ) -> "Coordinates":
        """The numbers of some parts, and if `whole`, the model's own too.

        Poses move all the parts, and so are free only if all those are.
        """
        places = tuple(place for place, part in enumerate(model.parts) if part in free)
        columns: dict[Hashable, int] = {}
        entries = [
            (
                row,
                number,
                columns.setdefault(key if isinstance(key, tuple) else (place, key), len(columns)),
            )
            for row, place in enumerate(places)
            for number, key in free_numbers(model.parts[place]).items()
        ]
        posed = 6 * len(model.poses) * (whole and len(places) == len(model.parts))
        count = len(columns) + WHOLE * whole + posed
        ties = np.zeros((len(places), NUMBERS, count))
        for entry in entries:
            ties[entry] = 1
        poses = np.eye(6 * len(model.poses), count, count - posed).reshape(
            len(model.poses), 6, count
        )
        return cls(places, ties, np.eye(WHOLE, count, len(columns)), poses, doubt)

    def __len__(self) -> int:
        return self.whole.shape[1]

    def parts(self, model: Model) -> list[Part]:
        return [model.parts[place] for place in self.places]

    def rest(self, model: Model) -> Model:
        """Without the free parts."""
        parts = (part for place, part in enumerate(model.parts) if place not in self.places)
        return replace(model, parts=tuple(parts))

    def column(self, place: int, number: int) -> int:
        return int(self.ties[self.places.index(place), number].argmax())

    def moved(self, model: Model, step: np.ndarray) -> Model:
        parts = list(model.parts)
        for place, own in zip(self.places, self.ties @ step, strict=True):
            parts[place] = moved(parts[place], own)
        lag, noise, *haze = np.exp(self.whole @ step) * [model.lag, model.noise, *model.haze]
        poses = tuple(map(tuple, np.reshape(model.poses, (-1, 6)) + self.poses @ step))
        return Model(tuple(parts), lag, noise, tuple(haze), poses)

    def strides(self, model: Model) -> np.ndarray:
        """The longest step in each over which a part stays recognisable."""
        per_stride = 1 / 0.7 * self.whole.sum(axis=0) + self.poses.sum(axis=0).T @ (1 / POSE_ERRORS)
        for part, ties in zip(self.parts(model), self.ties, strict=True):
            small, large = part.half_size.min() + 2, part.half_size.max()
            reach = 0.4 * (part.bounds[1] - part.center).clip(3, 3 * small)
            own = np.array([*reach, *[0.3 * min(2 * small / large, 1)] * 3, *[0.4] * 3, *[0.6] * 5])
            per_stride = np.maximum(per_stride, (ties / own[:, None]).max(axis=0))
        return 1 / per_stride

    def prior(self, model: Model) -> tuple[float, np.ndarray, np.ndarray]:
        """Its negative logarithm, with the gradient and the diagonal of the curvature."""
        logs = np.log([model.lag, model.noise, *model.haze])
        pulls = (logs - _WHOLE_PRIORS[0]) / _WHOLE_PRIORS[1]
        excess = (logs - _CEILINGS).clip(0) / _SOFTNESS
        price = LAG_PRICE * model.lag * np.eye(WHOLE)[0]
        cost = ((pulls**2 + excess**2) / 2 + price) @ self.whole.sum(axis=1)
        slopes = (pulls / _WHOLE_PRIORS[1] + excess / _SOFTNESS + price) @ self.whole
        curvature = (_WHOLE_PRIORS[1] ** -2 + (excess > 0) / _SOFTNESS**2 + price) @ self.whole
        for pulls, ties in zip(
            np.reshape(model.poses, (-1, 6)) / POSE_ERRORS, self.poses, strict=True
        ):
            cost += pulls**2 / 2 @ ties.sum(axis=1)
            slopes += pulls / POSE_ERRORS @ ties
            curvature += POSE_ERRORS**-2 @ ties
        shares = self.ties / self.ties.sum(axis=(0, 1)).clip(1)  # a shared number counts once
        for part, ties in zip(self.parts(model), shares, strict=True):
            values, (centres, widths) = _values(part), _PRIORS.copy()
            if part.known:
                centres[DENSITY] = math.log(MM_PER_M / part.known.radiation_length)
                widths[DENSITY] = self.doubt
            excess = np.zeros(NUMBERS)
            too_dense = values[[DENSITY, FILL]] - math.log(_DENSEST)
            excess[[DENSITY, FILL]] = too_dense.clip(0) / self.doubt
            pulls = (values - centres) / widths
            cost += ((pulls**2 + excess**2) / 2 - _EVEN * (values - centres)) @ ties.sum(axis=1)
            slopes += (pulls / widths + excess / self.doubt - _EVEN) @ ties
            curvature += (widths**-2 + (excess > 0) / self.doubt**2) @ ties
        return float(cost), slopes, curvature

    def chain(self, model: Model, pose: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The free parts' layers, and what turns their `solids.SLOPES` into slopes in a step.

        To the muons of a `pose`, its correction is the opposite motion of every part.
        """
        firsts = np.cumsum([0, *(len(part.layers) for part in model.parts)])
        rows, matrices = [], []
        for place, ties in zip(self.places, self.ties, strict=True):
            part = model.parts[place]
            for inner, layer in enumerate(part.layers):
                matrix = np.zeros((solids.SLOPES, NUMBERS))
                matrix[solids.MOVE : solids.TURN, PLACE:TURN] = part.axes
                matrix[solids.TURN : solids.STRETCH, TURN:SIZE] = part.axes
                stretch = matrix[solids.STRETCH : solids.POWER]
                stretch[:, SIZE:DENSITY] = np.diag(part.half_size / layer.half_size)
                stretch[:, WALL:] = np.diag(1 - part.half_size / layer.half_size)
                matrix[solids.POWER :, FILL if inner else DENSITY] = layer.matter[1]
                rows.append(firsts[place] + inner)
                matrices.append(matrix @ ties)
                if 0 < pose <= len(self.poses):
                    shift, turn = np.split(self.poses[pose - 1], 2)
                    move = shift + np.cross(turn, part.center, axis=0)
                    matrices[-1][: solids.STRETCH] -= np.r_[part.axes @ move, part.axes @ turn]
        return np.array(rows, int), np.reshape(matrices, (-1, solids.SLOPES, len(self)))
