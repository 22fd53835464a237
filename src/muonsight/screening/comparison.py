"""A scan set against what it should show, once the harmless differences are fitted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from muonsight.forward.expectation import Rig
from muonsight.forward.placed import PlacedView
from muonsight.forward.scoring import Prior
from muonsight.forward.site import Site
from muonsight.geometry.poses import Motion
from muonsight.objects.residuals import Grid, add_scores
from muonsight.physics.scale_mixture import ZENITHS
from muonsight.scene.volume import Volume
from muonsight.screening.declared_objects import Suspects
from muonsight.screening.muons import Muons

FOR_FIT = 120_000  # muons, from which the harmless differences are fitted
# The units in which they are, in mm, in rad and in a logarithm; and the widths of their priors.
SHIFT, TURN, LOG = 40.0, math.radians(5), 0.2
SHIFTS, TURNS, DENSITY = [10 / SHIFT] * 3, [math.radians(1) / TURN] * 3, 0.05 / LOG
_SPECTRUM = 0.1  # the least doubt of ln(momentum_scale), whatever the scene says
# The priors on how ln(momentum_scale) rises with cos(zenith), and on how far slowing sinks the
# scattering, which the likelihood has only to first order. Both tell in a metre of steel.
SPECTRUM_SHAPE = [0.25 / LOG, 0.15 / LOG]
_HELD = 1e-4
_HARMLESS = 2.5  # times its prior: a larger difference is a finding
LOCAL = 0.5  # the share of the model's error that differs from place to place

RigAt = Callable[[np.ndarray], Rig]


def harmless(widths: list[float]) -> Prior:
    width = np.array(widths)
    return Prior(0 * width, width, -_HARMLESS * width, _HARMLESS * width)


def level_widths(site: Site) -> tuple[float, float]:
    """The priors of the main material's density, and of the spectrum.

    Without momentum they change the same thing, so only the spectrum is fitted: see `shared_out`.
    """
    if site.momentum != "none":
        return DENSITY, _HELD
    return _HELD, math.hypot(
        max(site.stated.source.momentum_scale_error, _SPECTRUM) / LOG, DENSITY / 2
    )


def shared_out(site: Site, step: float) -> tuple[float, float]:
    """A fitted spectrum as factors on all densities and on momenta, by how well each is known."""
    variances = (LOG * DENSITY) ** 2, (2 * site.stated.source.momentum_scale_error) ** 2
    level, most = -2 * LOG * step, _HARMLESS * LOG * DENSITY
    own = level * variances[0] / sum(variances)
    own = own if abs(own) < most else 0.0  # the spectrum is then not as well known as stated
    return math.exp(own), math.exp((own - level) / 2)


def rigs_by_spectrum(site: Site, blocks: np.ndarray) -> RigAt:
    """By ln(momentum_scale), and then the numbers of `SPECTRUM_SHAPE`, in units of `LOG`.

    Interpolated tables change smoothly. The scale is that at the mean zenith of some muons.
    """
    rig, mixture = site.rig, site.rig.mixture
    soft, hard = (site.with_spectrum(math.exp(side * LOG)).rig.mixture for side in (-1, 1))
    cos = (np.arange(len(mixture.rows)) % ZENITHS - np.mean(blocks["label"] % ZENITHS)) / ZENITHS
    leaning = np.bincount(mixture.rows, cos) / np.bincount(mixture.rows) * (not mixture.exact)

    def rig_at(steps: np.ndarray) -> Rig:
        shares = ((steps[0] + steps[1] * leaning) / 2).astype(np.float32)[:, None]
        octaves = mixture.octaves + shares[..., None] * (hard.octaves - soft.octaves)
        sinks = mixture.sinks + shares * (hard.sinks - soft.sinks)
        changed = mixture._replace(octaves=octaves, sinks=sinks)
        return rig._replace(mixture=changed, sinking=np.float32(1 + LOG * steps[2]))

    return rig_at


@dataclass(frozen=True)
class Scores:
    """Each muon's, for a sheet added to its path: see `score_terms`."""

    muons: Muons  # with the matter that they should have met
    routes: np.ndarray
    terms: np.ndarray
    motion: Motion  # from its view to the contents, as the other scan has them
    volume: Volume  # its view's

    def cells(self, grid: Grid) -> np.ndarray:
        out = np.zeros((len(grid.heights), *grid.shape, 4))
        add_scores(self.routes, self.terms, grid, out)
        return out

    def without(self, center: np.ndarray, reach: float) -> "Scores":
        """With no word from the muons that pass through a cube."""
        x, y, z = self.motion.inverse(center)
        slopes = self.routes["slope_x"], self.routes["slope_y"]
        near = np.ones(self.routes["x"].shape, bool)
        for at, place, slope in zip(
            (x, y), (self.routes["x"], self.routes["y"]), slopes, strict=True
        ):
            near &= abs(place - slope * z - at) < reach * (1 + abs(slope))
        terms = self.terms.copy()
        terms[:4, near] = 0
        return replace(self, terms=terms)


@dataclass(frozen=True)
class Comparison:
    scores: list[Scores]  # for each view
    reference: list[Scores]  # those of another scan, against the same matter
    site: Site  # the main view's
    spectrum: float  # the factor on its momenta that is reported
    fitted: dict[str, Any]
    suspects: Suspects | None = None
    # The comparison again, with the density of the declared object in some place multiplied.
    changed: Callable[[int, float], "Comparison"] | None = None


class Standard(Protocol):
    """What a scan should show."""

    def compare(self, views: Sequence[PlacedView]) -> Comparison: ...

    def density_at(self, points: np.ndarray) -> np.ndarray: ...
