"""Fitting a site's numbers to some muons, with the matter on their paths held."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from muonsight.forward.expectation import Rig
from muonsight.forward.likelihood import judge
from muonsight.forward.mixture import FEWEST_STRAYS
from muonsight.forward.scoring import Prior, most_probable
from muonsight.forward.site import SHEET, Site
from muonsight.forward.sums import SUMS
from muonsight.physics.electrons import ENERGIES, FADING
from muonsight.physics.scale_mixture import LOSSES, ZENITHS
from muonsight.runtime.threads import ALONE, Team
from muonsight.tracking.curves import NOWHERE
from muonsight.tracking.kinks import kinks_tell

SITE_MUONS = 32_000  # they fix each number as well as the model describes it
RIG = ("planes", "noise", "glitches", "strays", "electrons", "fading")
SHEETS = ("roof", "roof_height", "floor", "floor_height")
_MATTER = "matter"  # a factor on the paths' sums, so that an error in them moves nothing else
_FEWEST_ELECTRONS = 0.02  # fewer are as well described as strays, which cost no time
_SHEETS_PRICE, _ELECTRONS_PRICE = 12.0, 5.0  # nats
_SPOILING = 0.1  # electrons for each muon: with more, their kinks would pass for thicker planes
_STIFF = 0.9  # of the tracks: those with larger kinks may be electrons, or lost on the way
_HEIGHT_UNIT = 40.0  # mm: the other numbers are fitted as logarithms


class _Number(NamedTuple):
    least: float
    start: float  # from a smaller value the fit would only creep
    most: float
    centre: float  # of its Gaussian prior
    width: float


class SiteFit(NamedTuple):
    site: Site
    planes: tuple[float, float]  # ln(fitted over stated) and its error, as the kinks alone give it
    cost: float  # of the muons' deflections


def _numbers(site: Site, room: tuple[float, float]) -> dict[str, _Number]:
    detector, (top, bottom) = site.stated.detector, site.stated.gap
    top, bottom = top - detector.thickness - SHEET / 2, bottom + SHEET / 2
    room = min(room[0] + SHEET / 2, top), max(room[1] - SHEET / 2, bottom)
    is_stated = detector.lengths > 0 and not detector.matter.is_gas
    planes = (detector.lengths, 0.4) if is_stated else (3e-4, 2.5)
    return {
        _MATTER: _Number(0.1, 0, 10, 1, 0.5),
        "planes": _Number(1e-5, 0 if is_stated else 2e-3, 2, *planes),
        "kinking": _Number(1e-5, 0, 2, *planes),
        "noise": _Number(0.2, 0, 10, 1, 0.3),  # more would pass for a slab
        "glitches": _Number(1e-4, 0, 0.5, 0.003, 2),
        "strays": _Number(FEWEST_STRAYS, 1e-3, 0.25, FEWEST_STRAYS, 4),
        "electrons": _Number(1e-3, 0.03, 1, 0.01, 2.5),
        "fading": _Number(0.03, 0, 1.5, FADING, 0.7),
        "roof": _Number(1e-4, 0.01, 1.5, 1e-3, 3),
        "floor": _Number(1e-4, 0.01, 1.5, 1e-3, 3),
        "roof_height": _Number(room[0], room[0], top, (top + room[0]) / 2, 3),
        "floor_height": _Number(bottom, bottom, room[1], (bottom + room[1]) / 2, 3),
    }


def fit_site(
    site: Site,
    blocks: np.ndarray,
    sums: np.ndarray,
    lag: float,
    free: Collection[str] = RIG,
    room: tuple[float, float] | None = None,
    team: Team = ALONE,
) -> SiteFit:
    """Free some of its numbers. Sheets stay outside the heights `room`, or the volume."""
    bottom, top = site.stated.region.bounds[:, 2]
    numbers, every = _numbers(site, room or (top, bottom)), np.arange(len(blocks))

    def deflections(site: Site, matter: float) -> np.ndarray:
        scaled = (sums.view(f32) * f32(matter)).view(SUMS)
        return judge(blocks, every, site.rig, lag, scaled)["cost"].ravel()

    def kinks(site: Site, matter: float) -> np.ndarray:
        return _class_costs(site.rig, blocks, sums)

    def fitted(site: Site, free: Collection[str]) -> SiteFit:
        site = site if site.is_vetted else replace(site, kinking=0.0)
        idle = {"glitches": not site.reads_kinks, "electrons": site.momentum == "exact"}
        names, planes = [_MATTER, *(name for name in free if not idle.get(name))], (0.0, math.inf)
        if site.reads_kinks and "planes" in free:
            own, planes = _fit(site, ["kinking", "noise"], numbers, kinks, team)
            site = replace(site, kinking=own.kinking)
        site = _fit(site, names, numbers, deflections, team)[0]
        may_read = site.momentum == "none" and not site.reads_kinks and site.electrons < _SPOILING
        if may_read and kinks_tell(site.scene):
            return fitted(replace(site, kinking=site.planes, is_vetted=True), free)
        return SiteFit(site, planes, float(deflections(site, 1.0).sum(dtype=float)))

    plain = [name for name in free if name not in SHEETS]
    fit = fitted(site if len(plain) == len(free) else replace(site, roof=0.0, floor=0.0), plain)
    if len(plain) < len(free):
        # Sheets beside the inner planes can pass for the planes' own matter.
        rival = fitted(replace(site, electrons=fit.site.electrons), free)
        fit = rival if rival.cost < fit.cost - _SHEETS_PRICE else fit
    if fit.site.electrons and site.momentum != "exact":
        without = replace(fit.site, electrons=0.0)
        cost = float(deflections(without, 1.0).sum(dtype=float))
        if fit.site.electrons < _FEWEST_ELECTRONS or cost < fit.cost + _ELECTRONS_PRICE:
            return SiteFit(without, fit.planes, cost)
    return fit


def _fit(
    site: Site,
    names: Sequence[str],
    numbers: dict[str, _Number],
    costs: Callable[[Site, float], np.ndarray],
    team: Team,
) -> tuple[Site, tuple[float, float]]:
    """Also what the muons alone say of the first name: ln(it over its prior's centre), ± error."""
    least, start, most, centres, widths = np.transpose([numbers[name] for name in names])
    is_height = np.array([name.endswith("height") for name in names])

    def packed(values: np.ndarray) -> np.ndarray:
        return np.where(is_height, values / _HEIGHT_UNIT, np.log(abs(values).clip(1e-9)))

    def unpacked(point: np.ndarray) -> tuple[Site, float]:
        values = np.where(is_height, point * _HEIGHT_UNIT, np.exp(point.clip(max=9)))
        changes = dict(zip(names, values.tolist(), strict=True))
        matter = changes.pop(_MATTER, 1.0)
        return replace(site, **changes), matter

    now = np.array([getattr(site, name, 1.0) for name in names])
    point = packed(np.where(is_height & (now == 0), centres, np.maximum(now, start)))
    prior = Prior(packed(centres), widths, packed(least), packed(most))
    point, covariance = most_probable(
        lambda point: costs(*unpacked(point)), point, prior, team=team
    )
    precision = max(1 / covariance[0, 0] - widths[0] ** -2, 1e-9)
    excess = (point[0] - prior.centres[0]) / covariance[0, 0] / precision
    return unpacked(point)[0], (excess, precision**-0.5)


def _class_costs(rig: Rig, blocks: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Of each muon's being in its class of kinks, which the likelihood takes as given."""
    mixture, labels = rig.mixture, blocks["label"].ravel().astype(int)
    levels, classes, zeniths = mixture.frequencies.shape
    own, zenith = np.divmod(mixture.rows[labels], zeniths)
    stiff = int(np.quantile(np.r_[1, labels[labels >= ZENITHS] // ZENITHS], _STIFF))
    lost = (sums["loss"] + blocks["loss"]).ravel().clip(1e-3)
    lengths = np.median(sums["zeroth"] + blocks["thickness"])
    left = np.exp(-rig.fading * lengths) * ENERGIES / (ENERGIES + np.median(lost))
    electrons = rig.electrons * (mixture.electrons @ left).reshape(classes, zeniths)
    tracks = mixture.frequencies + mixture.frequencies[0] * electrons
    shares = tracks / tracks[:, 1 : stiff + 1].sum(axis=1, keepdims=True).clip(1e-30)
    level = np.searchsorted(LOSSES, lost).clip(max=levels - 1)
    counts = (own >= 1) & (own <= stiff) & (blocks["x"].ravel() != NOWHERE)
    return np.where(counts, -np.log(shares[level, own, zenith] + 1e-9), 0)
