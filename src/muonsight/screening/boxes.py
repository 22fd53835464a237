"""The evidence for a box at one place: of heavy metal, or of solid steel.

It is the likelihood averaged over every box that the prior allows there, so a fit that needs an
unlikely shape pays for it. A Metropolis chain cools onto the posterior. The evidence then follows
from its mean log-density and its entropy.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from scipy.special import logsumexp

from muonsight.forward import solids
from muonsight.forward.sums import even_sums
from muonsight.geometry.poses import axes_of
from muonsight.geometry.spans import between
from muonsight.objects.parts import Part
from muonsight.physics.constants import MM_PER_M
from muonsight.physics.materials import Material, material
from muonsight.physics.typical_matter import power_and_loss
from muonsight.runtime.compiled import inline, kernel
from muonsight.runtime.fastmath import log2
from muonsight.screening.muons import Muons
from muonsight.simulation import streams

X, Y, Z, WIDTH, DEPTH, HEIGHT, TURN, DENSITY, NUMBERS = range(9)  # sizes and density as logarithms
_COLUMNS, _LEVELS = 7, 7  # thicknesses and heights at which each muon's gain is tabulated
_THICKNESSES = 2.0 ** np.arange(_COLUMNS) - 1  # in a place's `unit`
_STEPS, _COOLING, _DRAWS = 1800, 600, 500
_GRAZE, _GRAZING = 3.0, 0.01  # its radiation lengths, and its chance
_MOST_MUONS = 5000  # near one place; with more, the model's own errors would count as evidence


class Kind(NamedTuple):
    """A prior on boxes. The logarithms of the sides share a Gaussian, and each has its own too."""

    side: float  # mm
    shared: float
    own: float
    lightest: float  # 1/m
    densest: float


LEAD, DENSE = Kind(85.0, 0.55, 0.15, 160.0, 200.0), Kind(85.0, 0.55, 0.15, 260.0, 320.0)
BLOCK = Kind(140.0, 0.5, 0.35, 45.0, 62.0)
# What each is made of, for its energy loss and for the height of a radiation length.
MATTERS = {LEAD: material("Pb"), DENSE: material("Au"), BLOCK: material("Fe")}


@dataclass(frozen=True)
class Box:
    part: Part  # the posterior's mean
    evidence: float  # ln ∫ likelihood ratio × prior of all else, d(centre) in mm³
    mass_error: float  # relative

    def sums(self, muons: Muons) -> np.ndarray:
        gap = (1e9, -1e9)
        solid = solids.solids_from_rows(self.part.row[None], self.part.matter[:1], gap)
        return solids.forward(muons.lines, solid)


class _Place(NamedTuple):
    lines: np.ndarray  # x, y and their slopes, at the place's own height and from its centre
    gains: np.ndarray  # (muon, level, thickness)
    spacing: f32  # of the levels
    unit: f32  # radiation lengths, such that a cube as wide as the place has a tabulated thickness


@inline
def _log_prior(box: np.ndarray, kind: Kind, reach: np.ndarray) -> float:
    """Without the factors that do not depend on the box. `reach` bounds its centre."""
    allowed = math.log(kind.lightest) < box[DENSITY] < math.log(kind.densest)
    for axis in range(3):
        allowed &= reach[0, axis] < box[axis] < reach[1, axis]
    mean = (box[WIDTH] + box[DEPTH] + box[HEIGHT]) / 3
    own = (box[WIDTH] - mean) ** 2 + (box[DEPTH] - mean) ** 2 + (box[HEIGHT] - mean) ** 2
    shared = (mean - math.log(kind.side)) ** 2 / (kind.shared**2 + kind.own**2 / 3)
    return -(own / kind.own**2 + shared) / 2 if allowed and abs(box[TURN]) < 0.8 else -np.inf


@inline
def _log_likelihood(box: np.ndarray, place: _Place, work: np.ndarray) -> float:
    x, y, z = f32(box[X]), f32(box[Y]), f32(box[Z])
    cos, sin = f32(math.cos(box[TURN])), f32(math.sin(box[TURN]))
    half_u, half_v = f32(math.exp(box[WIDTH]) / 2), f32(math.exp(box[DEPTH]) / 2)
    half_z, density = (
        f32(math.exp(box[HEIGHT]) / 2),
        f32(math.exp(box[DENSITY]) / MM_PER_M / place.unit),
    )
    xs, ys, slopes_x, slopes_y = place.lines[0], place.lines[1], place.lines[2], place.lines[3]
    columns, levels, top_column = work[0], work[1], f32(_COLUMNS - 1.001)
    for i in range(len(xs)):
        dx, dy = xs[i] - slopes_x[i] * z - x, ys[i] - slopes_y[i] * z - y
        u = between(cos * dx + sin * dy, cos * slopes_x[i] + sin * slopes_y[i], half_u)
        v = between(cos * dy - sin * dx, cos * slopes_y[i] - sin * slopes_x[i], half_v)
        enter, leave = max(max(u[0], v[0]), -half_z), min(min(u[1], v[1]), half_z)
        columns[i] = min(log2(f32(1) + max(leave - enter, f32(0)) * density), top_column)
        middle = (z - (enter + leave) * f32(0.5)) / place.spacing + f32(_LEVELS // 2)
        levels[i] = min(max(middle, f32(0)), f32(_LEVELS - 1.001))
    total, gains = f32(0), place.gains
    for i in range(len(xs)):
        if columns[i] > 0:
            column, level = np.uint32(columns[i]), np.uint32(levels[i])
            across, up, one = columns[i] - f32(column), levels[i] - f32(level), np.uint32(1)
            low, high = gains[i, level, column], gains[i, level + one, column]
            low += across * (gains[i, level, column + one] - low)
            high += across * (gains[i, level + one, column + one] - high)
            total += low + up * (high - low)
    return np.float64(total)


@inline
def _propose(box: np.ndarray, number: int, stream: np.ndarray, out: np.ndarray) -> None:
    """Steps come in all sizes. A side changes at one face, or trades height for density."""
    for each in range(NUMBERS):
        out[each] = box[each]
    step = (2 * streams.uniform(stream) - 1) * 0.4 * 30.0 ** -streams.uniform(stream)
    if number <= Z:
        out[number] += step * math.exp(box[WIDTH + number])
    elif number <= HEIGHT:
        out[number] += step
        shift = (math.exp(out[number]) - math.exp(box[number])) / 2
        shift *= math.floor(3 * streams.uniform(stream)) - 1
        turn = box[TURN] + (number - WIDTH) * math.pi / 2
        if number == HEIGHT:
            out[Z] += shift
        else:
            out[X], out[Y] = box[X] + shift * math.cos(turn), box[Y] + shift * math.sin(turn)
    else:
        out[number] += 2 * step
        out[HEIGHT] -= 2 * step * (number == DENSITY)


@kernel
def _walk(
    place: _Place,
    kind: Kind,
    reach: np.ndarray,
    box: np.ndarray,
    trial: np.ndarray,
    stream: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the boxes after cooling, each followed by its log-density."""
    streams.start(stream, np.uint64(0), 0)
    prior, likelihood = _log_prior(box, kind, reach), _log_likelihood(box, place, work)
    for step in range(_STEPS):
        _propose(box, step % NUMBERS, stream, trial)
        trial_prior = _log_prior(trial, kind, reach)
        if trial_prior > -np.inf:
            trial_likelihood = _log_likelihood(trial, place, work)
            heat = max(abs(likelihood) / 30, 1.0) ** max(1 - step / _COOLING, 0.0)
            gain = (trial_likelihood - likelihood) / heat + trial_prior - prior
            if gain > -streams.exponential(stream):
                prior, likelihood = trial_prior, trial_likelihood
                for each in range(NUMBERS):
                    box[each] = trial[each]
        if step >= _COOLING:
            for each in range(NUMBERS):
                out[step - _COOLING, each] = box[each]
            out[step - _COOLING, NUMBERS] = prior + likelihood


def slab(matter: Material, lengths: float, height: float, least: float = 0.0) -> np.ndarray:
    """The `even_sums` of so many radiation lengths of some matter, centred at a height.

    They are spread over at `least` so many mm.
    """
    thickness = lengths * matter.radiation_length
    half = max(thickness, least) / 2
    return even_sums(*power_and_loss(matter), height + half, height - half) * thickness / (2 * half)


def _place(
    muons: Muons, center: np.ndarray, side: float, spacing: float, matter: Material
) -> _Place:
    numbers = np.flatnonzero(muons.within(center, side + 50))
    near = muons.picked(numbers[:: 1 + len(numbers) // _MOST_MUONS] if len(numbers) else np.r_[0])
    (x, y), count = near.at(center[2]), int(near.real.sum())
    lines = x - center[0], y - center[1], near.lines["slope_x"], near.lines["slope_y"]
    heights = center[2] + spacing * (np.arange(_LEVELS) - _LEVELS // 2)

    def tabulated(matter: Material, lengths: float) -> np.ndarray:
        """No slab is so thin that a muon's gain could peak between two levels."""
        return np.transpose(
            [near.gains(slab(matter, lengths, z, 2 * spacing)).ravel()[:count] for z in heights]
        )

    unit = side / matter.radiation_length / _THICKNESSES[-3]
    gains = np.stack([tabulated(matter, unit * lengths) for lengths in _THICKNESSES[1:]], axis=-1)
    # A muon that seems to miss a box may have grazed it. That bounds its word that there is some
    # box, though not its word on which.
    grazed = np.logaddexp(0, tabulated(MATTERS[BLOCK], _GRAZE).max(axis=1) + math.log(_GRAZING))
    gains = np.pad(gains - grazed[:, None, None], ((0, 0), (0, 0), (1, 0)))
    gains = np.ascontiguousarray(gains, f32)
    return _Place(
        np.array(lines, f32).reshape(4, -1)[:, :count].copy(), gains, f32(spacing), f32(unit)
    )


def weigh_boxes(muons: Muons, center: np.ndarray, side: float, room: np.ndarray) -> list[Box]:
    """A lump and a block, each about so wide and there. Their centres stay within ±`room`."""
    spacing = max(side, 90) / 4
    reach = np.outer([-1, 1], [0.6 * side + 10, 0.6 * side + 10, 3 * spacing])
    reach = reach.clip(np.minimum(-room - center, -1), np.maximum(room - center, 1))

    def weighed(kind: Kind) -> Box:
        place = _place(muons, center, side, spacing, MATTERS[kind])
        start = np.r_[0, 0, 0, np.log([side] * 3), 0, math.log(kind.lightest * kind.densest) / 2]
        chain, work = np.empty((_STEPS - _COOLING, NUMBERS + 1)), np.empty_like(place.lines)
        _walk(place, kind, reach, start, start.copy(), np.empty(1, np.uint64), work, chain)
        return _summed_up(kind, chain, center)

    lumps = weighed(LEAD), weighed(DENSE)
    either = float(logsumexp([lump.evidence for lump in lumps], b=0.5))
    return [replace(max(lumps, key=lambda lump: lump.evidence), evidence=either), weighed(BLOCK)]


@kernel
def _try_each(place: _Place, boxes: np.ndarray, work: np.ndarray, out: np.ndarray) -> None:
    for number, box in enumerate(boxes):
        out[number] = _log_likelihood(box, place, work)


def cube_odds(muons: Muons, center: np.ndarray, side: float, matter: Material) -> float:
    """ln of the likelihood ratio for one cube, averaged over the centres within such a cube."""
    place, boxes = (
        _place(muons, center, side, max(side / 4, 15), matter),
        np.empty((_DRAWS, NUMBERS)),
    )
    spread = np.random.default_rng(0).uniform(-0.5, 0.5, (_DRAWS, 4))
    boxes[:, :WIDTH], boxes[:, TURN] = side * spread[:, :3], math.pi / 2 * spread[:, 3]
    boxes[:, WIDTH:TURN], boxes[:, DENSITY] = (
        math.log(side),
        math.log(MM_PER_M / matter.radiation_length),
    )
    _try_each(place, boxes, np.empty_like(place.lines), logs := np.empty(_DRAWS))
    return float(logsumexp(logs) - math.log(_DRAWS))


def _summed_up(kind: Kind, chain: np.ndarray, origin: np.ndarray) -> Box:
    boxes, mean = chain[:, :NUMBERS], chain.mean(axis=0)
    least = np.diag([0.3] * 3 + [0.003] * 5) ** 2
    entropy = np.linalg.slogdet(2 * math.pi * math.e * (np.cov(boxes.T) + least))[1] / 2
    sides = (2 * math.pi) ** 1.5 * kind.own**2 * math.sqrt(kind.own**2 + 3 * kind.shared**2)
    spread = sides * 1.6 * math.log(kind.densest / kind.lightest)  # of what `_log_prior` leaves out
    axes, half = axes_of((0, 0, math.degrees(mean[TURN]))), np.exp(mean[WIDTH:TURN]) / 2
    part = Part("box", origin + mean[:WIDTH], axes, half, math.exp(mean[DENSITY]))
    amounts = boxes[:, WIDTH:TURN].sum(axis=1) + boxes[:, DENSITY]
    return Box(part, float(mean[NUMBERS] + entropy - math.log(spread)), float(amounts.std()))
