"""Counting the muons that are lost in each object, on a rig that triggers above.

A muon counts for the smallest object that it is aimed at. So the largest is measured alone, and
each of the others with what the larger ones have shown.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from muonsight.forward.arrival import Arrival
from muonsight.forward.burdens import BRAKING, POWER, burdens_of, rates, strayed_burdens
from muonsight.forward.losses import (
    FIRST_MUONS,
    Background,
    Count,
    at_risk,
    bystanders,
    count_of,
    leanings,
)
from muonsight.forward.site import Site
from muonsight.objects.findings import Findings, Matter, Measures
from muonsight.objects.makeup import LIGHTNESSES, Stops
from muonsight.rig.run import Run
from muonsight.scene.model import Scene
from muonsight.scene.solids import Solid
from muonsight.tracking.tracks import Tracks

_MOST_MUONS = 60_000  # for each object and run: beyond that the model's own error is the larger
_HEAVIEST = 3.0  # the most by which an object may brake more than its scattering suggests
_NODES = np.linspace(LIGHTNESSES[0], LIGHTNESSES[-1], 20)
_STEP = 0.1  # in a logarithm, to take a slope
_NOTABLE = 0.002  # of the muons
_FEWEST_BYSTANDERS = 1000
NONE_LOST = (
    'The scene has `trigger = "top"`, but every muon reaches the lower planes, so none is counted '
    "as stopped. Give the hits from before any cut on those planes."
)


@dataclass(frozen=True)
class _Cell:
    """The muons of one run that count for one object."""

    arrival: Arrival
    tracks: Tracks
    known: np.ndarray  # their burdens
    bodies: np.ndarray  # and those in each object, with its braking still to be found

    def burdens(self, lightnesses: np.ndarray) -> np.ndarray:
        total = self.known + self.bodies.sum(axis=0)
        total[BRAKING] = self.known[BRAKING] + np.exp(lightnesses) @ self.bodies[:, POWER]
        return total

    def count(self, lightnesses: np.ndarray, thicker: float = 1.0) -> np.ndarray:
        own = replace(self, bodies=self.bodies * thicker)
        return count_of(self.arrival, self.tracks, own.burdens(lightnesses)).sum(axis=1)


def with_stops(
    measures: Measures, findings: Findings, looks: Sequence[tuple[Run, Scene]], site: Site
) -> Findings:
    """The findings again, with what the lost muons add. Nothing changes unless the top triggers.

    Each run comes with its own level scene, which holds the known objects and then the findings'
    `solids`, all in that run's frame.
    """
    looks = [(run, scene) for run, scene in looks if scene.detector.trigger == "top"]
    if not looks or not findings.objects:
        return findings
    names = [region.name for region, _ in findings.objects] + [r.name for r in findings.outside]
    owners = [solid.name.partition(".")[0] for solid in findings.solids]
    parts = np.array([[owner == name for owner in owners] for name in names])
    scans = [_Scan(run, scene, site, parts) for run, scene in looks]
    if not any(scan.loses_any for scan in scans):
        return replace(findings, remarks=(NONE_LOST,))

    order = np.argsort(-sum(scan.sizes() for scan in scans), kind="stable")
    cells, arrival = [scan.cells(order) for scan in scans], scans[0].arrival
    beside = [bystanders(s.arrival, s.first, s.heaviest, s.unknown) for s in scans]
    background = Background.of(arrival, Count(*np.sum(beside, axis=0)))
    # An object that has yet to be measured, or lies outside the volume, is of typical matter.
    lightnesses, spreads = scans[0].typical(), np.full(len(names), math.log(_HEAVIEST) / 2)
    found: dict[str, Stops] = {}
    for body in order[order < len(findings.objects)]:
        if own := [each[body] for each in cells if body in each]:
            matter = findings.objects[body][1]
            found[names[body]] = stops = _weigh(own, body, matter, lightnesses, spreads, background)
            weights = measures.posterior_lightness(names[body], stops)
            lightnesses[body] = weights @ LIGHTNESSES
            spreads[body] = math.sqrt(weights @ (LIGHTNESSES - lightnesses[body]) ** 2)
    findings = measures.findings(found)
    return replace(findings, remarks=_remarks(findings, arrival, background))


class _Scan:
    """One run. `parts` say which of the scene's last solids make up each object."""

    def __init__(self, run: Run, scene: Scene, site: Site, parts: np.ndarray) -> None:
        self.run, self.solids = run.with_one_sided(), (*site.sheets, *scene.objects)
        self.parts = np.pad(parts, [(0, 0), (len(self.solids) - parts.shape[1], 0)])
        self.unknown = self.parts.sum(axis=0) > 0
        self.matter = np.array([rates(solid.matter) for solid in self.solids])
        self.heaviest = self.matter * np.where(self.unknown, _HEAVIEST, 1)[:, None]
        self.first = self.run.sample(FIRST_MUONS)
        rig = scene.model_copy(update={"detector": site.scene.detector, "objects": self.solids})
        self.arrival = Arrival.of(run, self.first, rig, site.electrons)

    @property
    def loses_any(self) -> bool:
        return not np.all(self.first.arrived)

    def typical(self) -> np.ndarray:
        power, braking = self.matter[self.parts.argmax(axis=1)].T
        return np.log(braking / power)

    def sizes(self) -> np.ndarray:
        crossing = (_crosses(self.first, self.solids, self.matter, own) for own in self.parts)
        return np.array([each.sum() for each in crossing])

    def cells(self, order: np.ndarray) -> dict[int, _Cell]:
        sort = partial(
            _sorted, self.arrival, self.solids, self.matter, self.heaviest, self.parts, order
        )
        kept: dict[int, list[Tracks]] = {}
        for tracks, owners in self.run.map(sort):
            for body in np.unique(owners).tolist():
                room = _MOST_MUONS - sum(map(len, kept.setdefault(body, [])))
                kept[body] += [tracks[np.flatnonzero(owners == body)[:room]]] if room else []
        return {body: self._cell(Tracks.join(batches)) for body, batches in kept.items()}

    def _cell(self, tracks: Tracks) -> _Cell:
        parts = [~self.unknown, *self.parts]
        known, *bodies = strayed_burdens(tracks, self.solids, self.matter, parts)
        return _Cell(self.arrival, tracks, known, np.array(bodies))


def _crosses(
    tracks: Tracks, solids: Sequence[Solid], matter: np.ndarray, own: np.ndarray
) -> np.ndarray:
    return burdens_of(tracks, solids, matter * own[:, None])[POWER] > 0


def _sorted(
    arrival: Arrival,
    solids: Sequence[Solid],
    matter: np.ndarray,
    heaviest: np.ndarray,
    parts: np.ndarray,
    order: np.ndarray,
    tracks: Tracks,
) -> tuple[Tracks, np.ndarray]:
    """The muons that an object may stop, and the last in `order` that each is aimed at."""
    tracks = tracks[arrival.heeds(tracks)]
    owners = np.full(len(tracks), -1)
    for body in order:
        owners[_crosses(tracks, solids, matter, parts[body])] = body
    tracks, owners = tracks[owners >= 0], owners[owners >= 0]
    slow = at_risk(arrival, tracks, solids, heaviest)
    return tracks[slow], owners[slow]


def _weigh(
    cells: Sequence[_Cell],
    body: int,
    matter: Matter,
    lightnesses: np.ndarray,
    spreads: np.ndarray,
    background: Background,
) -> Stops:
    from scipy.interpolate import PchipInterpolator

    def count(lightnesses: np.ndarray, thicker: float = 1.0) -> np.ndarray:
        return sum((cell.count(lightnesses, thicker) for cell in cells), np.zeros(()))

    is_own = np.arange(len(lightnesses)) == body
    nodes = np.array([count(np.where(is_own, node, lightnesses)) for node in _NODES])
    curve = PchipInterpolator(_NODES, np.log(nodes + 1e-9))
    counts, slopes = Count(*np.exp(curve(LIGHTNESSES)).T), Count(*curve(LIGHTNESSES, 1).T).stopping

    # The doubts are taken where the count is as seen, if there is such a place.
    place = abs(background.expected(counts) - counts.lost).argmin()
    best = np.where(is_own, np.clip(LIGHTNESSES[place], *lightnesses[body] + [-1, 1]), lightnesses)
    stopping = Count(*count(best)).stopping

    def slope(lightnesses: np.ndarray, thicker: float = 1.0) -> float:
        return math.log(Count(*count(lightnesses, thicker)).stopping / stopping) / _STEP

    # Faster muons stop less often, but they also mean that more matter made the same scattering.
    cell = max(cells, key=lambda cell: len(cell.tracks))
    scale, soft_end = leanings(cell.arrival, cell.tracks, cell.burdens(best))
    by_spectrum = scale * cell.arrival.scene.source.momentum_scale_error
    by_spectrum += slope(best, math.exp(_STEP)) * matter.scale_error
    others = [
        slope(best + _STEP * (np.arange(len(best)) == other)) * spreads[other]
        for other in np.flatnonzero(~is_own)
        if any(cell.bodies[other].any() for cell in cells)
    ]
    doubts = np.hypot(math.hypot(by_spectrum, soft_end, *others), slopes * matter.amount_error)
    shift = -by_spectrum / max(np.interp(best[body], LIGHTNESSES, slopes), 1e-3)
    return Stops(
        round(nodes[0, 0]),
        round(nodes[0, 1]),
        background.likelihood(counts, doubts * counts.stopping),
        shift / matter.scale_error if matter.scale_error else 0.0,
    )


def _remarks(findings: Findings, arrival: Arrival, background: Background) -> tuple[str, ...]:
    remarks, blind = [], not arrival.edges
    if unmeasured := [region.name for region, matter in findings.objects if not matter.makeup]:
        cause = "Too few stop, or too many are lost in other ways."
        if arrival.electrons:
            cause = (
                f"There are {arrival.electrons:.2g} electrons for each muon, and they die in "
                "matter too. Lead above the rig would keep them out."
            )
        remarks.append(
            f"The muons that stop do not give the density of {', '.join(unmeasured)}. {cause}"
        )
    if background.share > _NOTABLE:
        remarks.append(
            f"The lower planes miss {background.share:.1%} of the muons, more than their "
            "efficiencies explain. That is allowed for."
        )
    if len(unmeasured) < len(findings.objects):
        if background.bystanders < _FEWEST_BYSTANDERS:
            remarks.append(
                "Few muons pass beside the objects, so the densities assume that the lower planes "
                "do not fail together."
            )
        if blind:
            remarks.append(
                "The densities rest on how many of the muons in [source] are slow, which a roof or "
                "a hill changes. Check them on a block that you know."
            )
    return tuple(remarks)
