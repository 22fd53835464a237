"""The most probable path through any matter, with its uncertainty.

At a height z the incoming track predicts the state (x, slope) with covariance Σ₁: its fit's error,
plus the scattering above z. The outgoing track does so with Σ₂, from below. Together they give

    mean = in + Σ₁ (Σ₁ + Σ₂)⁻¹ (out − in)        covariance = Σ₁ − Σ₁ (Σ₁ + Σ₂)⁻¹ Σ₁

For even matter and perfect tracks this is MuTEA's result: the cubic of `curves`, with variance
T z³(L − z)³/(3L³). Unknown momentum and hard scatters are averaged over, each node of the scale
mixture weighted by how well it explains the muon's own deflection.
"""

import math
from typing import NamedTuple

import numpy as np

from muonsight.physics.constants import HIGHLAND_KICK, MM_PER_M
from muonsight.physics.energy_loss import FAST_MUON
from muonsight.physics.kinematics import p_beta
from muonsight.physics.materials import material
from muonsight.physics.moments import Matrix, carried, even_moments, plus
from muonsight.physics.scale_mixture import NODES, WEIGHTS, Mixture, energy_left, scale_nodes
from muonsight.physics.typical_matter import strength, strength_table
from muonsight.runtime.compiled import inline, kernel
from muonsight.scene.model import Scene
from muonsight.tracking.curves import LANES, Block, curve_columns, to_blocks
from muonsight.tracking.deflection import tracker_scattering
from muonsight.tracking.matter import BOTTOM, DENSITY, LOSS, TOP, Matter, matter_of, trace
from muonsight.tracking.momentum import momentum_labels
from muonsight.tracking.tracks import IN, OUT, POSITION, SLOPE, Tracks

_BY_NODE = np.dtype(
    [("estimates", float, (4, NODES)), ("chi2", float, NODES), ("det", float, NODES)]
)


class PathModel(NamedTuple):
    matter: Matter
    mixture: Mixture
    strength_table: np.ndarray
    tracker: np.ndarray  # (IN or OUT, 3): `tracker_scattering`
    ends: np.ndarray  # the inner planes' heights above the origin
    air: float  # 1/X0 in 1/mm


def path_model(scene: Scene, mixture: Mixture, density: np.ndarray | None) -> PathModel:
    """Paths through the scene's known objects, plus an image of 1/X0 in 1/m if there is one."""
    detector, volume, solids = scene.detector, scene.region, scene.known_objects
    if detector.thickness:
        solids = [*solids, detector.slab(scene.gap[IN])]
    faces = volume.bounds[0, 2] + volume.voxel * np.arange(volume.shape[2] + 1)
    return PathModel(
        matter_of(scene, solids, np.r_[scene.gap, faces], density),
        mixture,
        strength_table(),
        np.array([tracker_scattering(scene, side) for side in (IN, OUT)]),
        np.array(scene.gap) - volume.center[2],
        1 / material("air").radiation_length,
    )


@inline
def _weigh_by_slowing(
    model: PathModel, segments: np.ndarray, kinetic: float, secant: float
) -> tuple[float, float, float]:
    """Shift scattering towards the end of the path, where the muon is slower, keeping its sum.

    Returns the path's radiation lengths, their mean √(1/X0) and the energy lost.
    """
    plain = weighted = roots = loss = 0.0
    for segment in segments:
        length = (segment[TOP] - segment[BOTTOM]) * secant
        before = p_beta(energy_left(kinetic, loss))
        loss += segment[LOSS] * length
        roots += segment[DENSITY] * length * math.sqrt(segment[DENSITY] * MM_PER_M)
        plain += (segment[DENSITY] + model.air) * length
        segment[DENSITY] = (segment[DENSITY] + model.air) / (
            before * p_beta(energy_left(kinetic, loss))
        )
        weighted += segment[DENSITY] * length
    for segment in segments:
        segment[DENSITY] *= plain / weighted
    return plain, roots / plain, loss


@inline
def _scattering(model: PathModel, segments: np.ndarray, side: int, height: float) -> Matrix:
    """The scattering, in radiation lengths, between one side's hits and a height."""
    total = carried(model.tracker[side], model.ends[side] - height)
    for segment in segments:
        top, bottom = segment[TOP] - height, segment[BOTTOM] - height
        top, bottom = (top, max(bottom, 0.0)) if side == IN else (min(top, 0.0), bottom)
        if top > bottom:
            total = plus(total, 1.0, even_moments(segment[DENSITY], top, bottom))
    return total


@inline
def _combine(
    above: Matrix, below: Matrix, gap: float, kink: float
) -> tuple[float, float, float, float, float, float]:
    """The shifts of position and slope from the incoming track, their variances, χ² and det."""
    c, b, a = plus(above, 1.0, below)
    det = max(a * c - b * b, 1e-12 * a * c)
    u, v = (c * gap - b * kink) / det, (a * kink - b * gap) / det
    r, q, p = above
    position_variance = p - (c * p * p - 2 * b * p * q + a * q * q) / det
    slope_variance = r - (c * q * q - 2 * b * q * r + a * r * r) / det
    return p * u + q * v, q * u + r * v, position_variance, slope_variance, gap * u + kink * v, det


@kernel
def _estimate(
    model: PathModel,
    blocks: np.ndarray,
    lines: np.ndarray,
    errors: np.ndarray,
    labels: np.ndarray,
    heights: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    by_node: np.ndarray,
    chances: np.ndarray,
    out: np.ndarray,
) -> None:
    for muon in range(len(labels)):
        segments = scratch[1][: trace(model.matter, blocks[muon // LANES], muon % LANES, *scratch)]
        secant = math.sqrt(1.0 + lines[IN, 0, SLOPE, muon] ** 2 + lines[IN, 1, SLOPE, muon] ** 2)
        kinetic = float(labels[muon]) if model.mixture.exact else FAST_MUON
        thickness, root, loss = _weigh_by_slowing(model, segments, kinetic, secant)
        nodes, factor = scale_nodes(model.mixture, labels[muon], loss)
        factor *= HIGHLAND_KICK**2 * float(strength(model.strength_table, thickness, root))
        for level, height in enumerate(heights):
            above = _scattering(model, segments, IN, height)
            below = _scattering(model, segments, OUT, height)
            depth_in, depth_out = model.ends[IN] - height, model.ends[OUT] - height
            for axis in range(2):
                slope, slope_out = lines[IN, axis, SLOPE, muon], lines[OUT, axis, SLOPE, muon]
                start = lines[IN, axis, POSITION, muon] + slope * depth_in
                gap = lines[OUT, axis, POSITION, muon] + slope_out * depth_out - start
                error_in = carried(errors[IN, axis, :, muon], depth_in)
                error_out = carried(errors[OUT, axis, :, muon], depth_out)
                # A slope's variance per radiation length of height, for an inclined muon.
                tilt = secant**3 * (1 + slope * slope)
                for node in range(NODES):
                    s, own = nodes[node] * factor * tilt, by_node[axis]
                    shift, turn, position_variance, slope_variance, chi2, det = _combine(
                        plus(error_in, s, above), plus(error_out, s, below), gap, slope_out - slope
                    )
                    own.estimates[0, node], own.estimates[1, node] = start + shift, slope + turn
                    own.estimates[2, node] = math.sqrt(max(position_variance, 0.0))
                    own.estimates[3, node] = math.sqrt(max(slope_variance, 0.0))
                    own.chi2[node], own.det[node] = chi2, det
            if level == 0:  # the deflection is as likely at one height as at another
                _weigh_nodes(by_node[0], by_node[1], chances)
            for axis in range(2):
                for quantity in range(4):
                    out[quantity, axis, muon, level] = _mean(by_node[axis], quantity, chances)


@inline
def _weigh_nodes(x: Block, y: Block, chances: np.ndarray) -> None:
    """Each node's posterior probability, from how well it explains both projections."""
    least, total = math.inf, 0.0
    for node in range(NODES):
        least = min(least, x.chi2[node] + y.chi2[node])
    for node in range(NODES):
        fit = math.exp((least - x.chi2[node] - y.chi2[node]) / 2)
        chances[node] = WEIGHTS[node] * fit / math.sqrt(x.det[node] * y.det[node])
        total += chances[node]
    for node in range(NODES):
        chances[node] /= total


@inline
def _mean(own: Block, quantity: int, chances: np.ndarray) -> float:
    mean = 0.0
    for node in range(NODES):
        mean += chances[node] * own.estimates[quantity, node]
    return mean


def most_probable_path(tracks: Tracks, heights: np.ndarray, model: PathModel) -> np.ndarray:
    """Position, slope per mm of depth, and their two sigmas: (quantity, x or y, muon, height)."""
    matter = model.matter
    blocks = to_blocks(curve_columns(tracks, matter.origin.tolist(), -2 * matter.corner[2]))
    out = np.empty((4, 2, len(tracks), len(heights)))
    _estimate(
        model,
        blocks,
        tracks.lines,
        tracks.errors,
        momentum_labels(tracks, model.mixture),
        heights - matter.origin[2],
        matter.scratch(),
        np.empty(2, _BY_NODE),
        np.empty(NODES),
        out,
    )
    return out
