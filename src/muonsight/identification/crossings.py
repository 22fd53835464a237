"""The muons that cross the object, reduced to what a likelihood needs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from muonsight.identification import chords
from muonsight.identification.momentum_use import MomentumUse
from muonsight.identification.specimen import Specimen
from muonsight.physics.energy_loss import stopping_power
from muonsight.physics.kinematics import kinetic_energy
from muonsight.physics.materials import Material
from muonsight.tracking.deflection import deflections, rig_moments
from muonsight.tracking.tracks import Tracks

# Paths are classed by their share of the object's depth, since more muons stop on a long one.
# Short and long ones that graze a face, and so may stray out, have two further classes.
_SHORT_PATH, LONG_PATH = 0.4, 0.85
_GRAZING, PATH_CLASSES = 3, 5
_GRAZING_MARGIN = 0.01  # share of the depth by which the faces are moved to find those
_ROUNDING = 1e-3  # mm
_TYPICAL_KINETIC = 1000.0  # MeV; stopping power changes by under 20% from 200 MeV to 10 GeV


@dataclass(frozen=True)
class Crossings:
    """One column a muon. Triples are symmetric matrices over (angle, offset)."""

    rows: np.ndarray  # in the input
    lines: np.ndarray  # the incoming tracks, as `chords` takes them
    squares: np.ndarray  # angle², angle × offset and offset², summed over both projections
    noise: np.ndarray  # the track fits' covariance
    inside: np.ndarray  # ∫1, ∫t and ∫t² over the path in the object; the first is its length
    around: np.ndarray  # ∫λ, ∫λt and ∫λt² of the rig and the known objects
    loss: np.ndarray  # MeV lost outside the object
    kinetic: np.ndarray  # MeV: measured, or typical of the muon's momentum class
    is_leaving: np.ndarray  # whether that is the energy below the object
    cell: np.ndarray  # momentum class × PATH_CLASSES + path class

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, muons: slice | np.ndarray) -> "Crossings":
        if isinstance(muons, slice):
            muons = np.arange(len(self))[muons]
        return Crossings(*(getattr(self, field.name).take(muons, -1) for field in fields(self)))

    @staticmethod
    def join(batches: Sequence["Crossings"]) -> "Crossings":
        columns = ([getattr(batch, field.name) for batch in batches] for field in fields(Crossings))
        return Crossings(*(np.concatenate(parts, axis=-1) for parts in columns))


def typical_loss(matter: Material) -> float:
    """MeV per mm."""
    return float(stopping_power(matter, np.array(_TYPICAL_KINETIC)))


def crossings(tracks: Tracks, specimen: Specimen, momentum: MomentumUse) -> Crossings:
    """Pick the tracks that point through the object, and trace them."""
    scene, solid, floor = specimen.scene, specimen.solid, tracks.bottom
    tracks = specimen.crossing(tracks)
    lines = chords.incoming_lines(tracks)

    matters = [
        (1 / other.matter.radiation_length, typical_loss(other.matter)) if other.known else (1, 0)
        for other in scene.objects
    ]
    inside, fixtures, loss = chords.trace(
        scene.objects, np.array(matters, float), scene.objects.index(solid), lines, floor
    )
    rig = rig_moments(scene, solid.center[2]).astype(np.float32)
    bent = deflections(tracks, solid.center[2])
    momentum_class, momenta = momentum.encode(tracks, scene)
    path_class = _path_classes(specimen, lines, inside[0])
    muons = Crossings(
        tracks.rows,
        lines,
        bent.squares,
        bent.noise,
        inside,
        fixtures + chords.stretch(rig[:, None], lines),
        loss,
        kinetic_energy(momenta).astype(np.float32),
        np.full(len(tracks), scene.detector.momentum_measured == "below"),
        momentum_class * PATH_CLASSES + path_class,
    )
    # A known object may take the place of all that a muon crosses.
    return muons if (crosses := inside[0] > _ROUNDING).all() else muons[np.flatnonzero(crosses)]


def _path_classes(specimen: Specimen, lines: np.ndarray, length: np.ndarray) -> np.ndarray:
    depth, floor = specimen.depth, specimen.scene.gap[1]
    margin = _GRAZING_MARGIN * depth + specimen.scene.detector.sigmas.max()
    outer, inner = (chords.spans(specimen.solid, lines, floor, side * margin) for side in (1, -1))
    doubt = (outer[0] - outer[1]) - (inner[0] - inner[1]) - 4 * margin
    is_long = length > LONG_PATH * depth
    grazes = doubt > length / 2
    return np.where(grazes, _GRAZING, length > _SHORT_PATH * depth) + is_long
