"""`verify` on one scan: where is there more or less matter than there should be?

In each window, at each height, the muons' scores estimate a relative change in their paths. The
statistic is the Bayes factor for one such change anywhere. Each estimate's error includes what the
model itself may have wrong, so a long scan is not undone by that.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from muonsight.forward.site import Site
from muonsight.geometry.shapes import SHAPES
from muonsight.objects.naming import COMMON_MATERIALS, KG, mass_length
from muonsight.objects.parts import Part
from muonsight.objects.residuals import Grid, window_sums
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.screening.amounts import fit_change
from muonsight.screening.comparison import Comparison, Scores, Standard
from muonsight.screening.limits import limit_kg, longer_by, unseen_share, worst_place
from muonsight.screening.verdicts import (
    ALARM,
    CLEAR,
    INCONCLUSIVE,
    Decision,
    Evidence,
    Finding,
    p_value,
    rounded,
)

_SIDES = (1, 2, 3, 5, 8, 13, 21, 34)  # cells
_CHANGE = 0.4  # the prior's width for the logarithm of a path's change
_MODEL = 0.5  # the share of the model's error that differs from place to place
_EDGE = 1.5  # mm by which any edge may be misplaced
_OLD = 0.03  # the least share of windows in which a reference has more than its image shows
_FEWEST = 40  # muons in a window
_MOST_FINDINGS, _LISTED = 12, 0.5  # the last is a p-value
_FOR_LIMIT, _FIRST_MASS = 400_000, 10.0  # muons; kg


class _Maps(NamedTuple):
    """Each is indexed (window, height, x, y)."""

    odds: np.ndarray  # ln of the Bayes factor, times the prior's share
    change: np.ndarray
    thickness: np.ndarray  # radiation lengths


class _Estimate(NamedTuple):
    """Of the logarithm of the change in each window."""

    change: np.ndarray
    variance: np.ndarray
    thickness: np.ndarray
    enough: np.ndarray  # muons

    def log_odds(self) -> np.ndarray:
        share = _CHANGE**2 / (_CHANGE**2 + self.variance)
        return (self.change**2 / self.variance * share + np.log1p(-share)) / 2


def _estimate(cells: np.ndarray, side: int, cell: float, error: float) -> _Estimate:
    score, squares, lengths, count = np.moveaxis(window_sums(cells, (side, side)), -1, 0)
    # A window that happens to have no large angle shows less information than it has.
    around = window_sums(cells, (3 * side, 3 * side))
    information = np.maximum(squares, count * around[..., 1] / around[..., 3].clip(1)).clip(1e-3)
    thickness = (lengths / count.clip(1)).clip(1e-6)
    slopes = np.hypot(*np.gradient(np.log(thickness), cell, axis=(1, 2)))
    variance = 1 / information + error**2 + (_EDGE * slopes) ** 2
    return _Estimate(score / information, variance, thickness, count >= _FEWEST)


def _odds_of_old(now: _Estimate, before: _Estimate) -> np.ndarray:
    """For there being no change, but perhaps something that the reference's image lacks."""
    variance = 1 / (1 / now.variance + 1 / before.variance)
    change = variance * (now.change / now.variance + before.change / before.variance)
    odds = now._replace(change=change, variance=variance).log_odds()
    share = np.clip(3 * np.mean(odds[now.enough] > 2) if now.enough.any() else 1, _OLD, 0.99)
    return np.logaddexp(math.log1p(-share), math.log(share) + odds)


def _maps(scans: list[Scores], grid: Grid, vacant: np.ndarray, error: float) -> _Maps:
    cells, maps = [scores.cells(grid) for scores in scans], []
    for side in (side for side in _SIDES if side <= max(grid.shape)):
        now, *before = (_estimate(each, side, grid.cell, error) for each in cells)
        odds = now.log_odds() - sum(_odds_of_old(now, each) for each in before)
        possible = now.enough & ~(vacant & (now.change < 0))
        maps.append((np.where(possible, odds, -np.inf), now.change, now.thickness))
    odds, changes, thicknesses = map(np.array, zip(*maps, strict=True))
    return _Maps(odds - math.log(max(np.isfinite(odds).sum(), 1)), changes, thicknesses)


def _findings(
    compared: Comparison, standard: Standard, scene: Scene
) -> tuple[list[Finding], float, Evidence]:
    volume = scene.region
    grid = Grid.over(volume, volume.size[2] / 2, -volume.size[2] / 2, volume.voxel)
    grid = grid._replace(shape=(max(grid.shape[0], 2), max(grid.shape[1], 2)))
    across = grid.places(np.indices(grid.shape).reshape(2, -1).T)
    points = np.c_[np.tile(across, (len(grid.heights), 1)), grid.heights.repeat(len(across))]
    vacant = standard.density_at(points).reshape(-1, *grid.shape) < 1
    scans = [each for each in (compared.scores, compared.reference) if each]
    maps, findings = _maps(scans, grid, vacant, _MODEL * compared.site.model_error), list[Finding]()
    chance = p_value(logsumexp(maps.odds.clip(-700)))
    signed = (maps.odds + math.log(maps.odds.size)).clip(0) * np.sign(maps.change)
    evidence = Evidence.of(np.take_along_axis(signed, abs(signed).argmax(axis=0)[None], 0)[0])
    while len(findings) < _MOST_FINDINGS and np.isfinite(maps.odds.max()):
        peak = np.unravel_index(maps.odds.argmax(), maps.odds.shape)
        cells, change = _SIDES[peak[0]], float(maps.change[peak])
        side, center = cells * grid.cell, points.reshape(*vacant.shape, 3)[peak[1:]]
        near = (abs(points - center)[:, :2].max(axis=1) <= side + grid.cell).reshape(vacant.shape)
        odds = np.where(near & (maps.change * change > 0), maps.odds, -np.inf)
        if (own := p_value(logsumexp(odds))) > _LISTED:
            break
        # A window of an even number of cells is centred on its cell's lower corner.
        weights = np.exp(odds - odds.max()).reshape(len(odds), -1)
        offsets = np.array([(1 - each % 2) * grid.cell / 2 for each in _SIDES[: len(odds)]])
        center = weights.sum(axis=0) @ points / weights.sum()
        center[:2] -= weights.sum(axis=1) @ offsets / weights.sum()
        lengths = maps.thickness[peak] * math.expm1(min(change, 3))
        host = float(standard.density_at(center[None])[0])
        box = fit_change(compared.muons, center, side, lengths, host)
        findings.append(_finding(scene, center + volume.center, box, lengths > 0, host, own))
        side = max(side, 2 * float(box.half_size[:2].max()))
        scans = [each.without(center, 0.8 * side + grid.cell) for each in scans]
        maps = _maps(scans, grid, vacant, _MODEL * compared.site.model_error)
    return sorted(findings, key=lambda finding: finding.p_value), chance, evidence


def _finding(
    scene: Scene, center: np.ndarray, box: Part, is_more: bool, density: float, chance: float
) -> Finding:
    """What is missing is weighed as the declared matter, and what is added by its density."""
    side = box.volume ** (1 / 3)
    host = _host(scene, center, side / 2)
    if host and not is_more:
        per_gram = host.matter.radiation_length * host.matter.density / 10
    else:
        logs = np.log([max(density + is_more * box.density, 1)])
        per_gram = mass_length(logs, 0.5, COMMON_MATERIALS)[0]
    return Finding(
        tuple(center.round(1).tolist()),
        "more" if is_more else "less",
        rounded(side),
        rounded(box.density * box.volume * per_gram / KG),
        chance,
        (host.name or f"the {host.shape} of {host.material}") if host else None,
    )


def _host(scene: Scene, center: np.ndarray, reach: float) -> Solid | None:
    """The last declared object, of those that are no gas, to hold a point or else to be near it."""
    for margin in (0, reach):
        for solid in reversed(scene.known_objects):
            own = (center - solid.center) @ solid.axes.T / (solid.half_size + margin)
            if SHAPES[solid.shape].gauge(own[None])[0] < 1:
                if not solid.matter.is_gas:
                    return solid
                if not margin:
                    break
    return None


def verify_scan(
    blocks: np.ndarray,
    site: Site,
    standard: Standard,
    declared: Scene,
    false_alarm: float,
    mass: float | None,
) -> Decision:
    volume, compared = declared.region, standard.compare(blocks, site)
    findings, chance, evidence = _findings(compared, standard, declared)
    muons = compared.muons.picked(np.flatnonzero(compared.muons.real)[:_FOR_LIMIT])
    doubt = worst_place(muons, volume, mass or _FIRST_MASS)
    limit = limit_kg(muons, volume, mass or _FIRST_MASS, doubt)
    is_enough = limit is not None and limit <= (mass or math.inf)
    verdict = ALARM if chance <= false_alarm else CLEAR if is_enough else INCONCLUSIVE
    scale = compared.site.stated.source.momentum_scale * compared.spectrum
    return Decision(
        verdict,
        chance,
        limit and rounded(limit),
        [] if verdict == CLEAR else findings,
        round(unseen_share(muons, volume), 3),
        rounded(longer_by(doubt)) if verdict == INCONCLUSIVE else None,
        int(compared.muons.real.sum()),
        compared.fitted
        | {"momentum_scale": rounded(scale), "electrons": rounded(compared.site.electrons)},
        evidence=evidence,
    )
