"""Unknown matter around the object: a shell that follows its shape, and level sheets."""

from dataclasses import dataclass

import numpy as np

from muonsight.identification import chords
from muonsight.identification.specimen import Specimen
from muonsight.physics.moments import even_moments


@dataclass(frozen=True)
class Coat:
    """Amounts are in radiation lengths, for one crossing at right angles."""

    shell: float
    thickness: float  # mm, of the shell
    above: float
    below: float
    gap: float  # mm, from the object to each sheet
    loss: float  # MeV per radiation length
    gain: float = 1.0  # on all scattering: a thick coat stops the slowest muons
    error: float = 0.0  # of the radiation lengths before and after together, one sigma

    @property
    def lengths(self) -> tuple[float, float]:
        """The radiation lengths that an upright muon meets before and after the object."""
        return self.shell + self.above, self.shell + self.below

    def __str__(self) -> str:
        before, after = self.lengths
        error = f" (± {self.error:.3f} in all)" if self.error else ""
        return f"{before:.3f} radiation lengths before the object and {after:.3f} after it{error}"

    def along(self, lines: np.ndarray, specimen: Specimen) -> np.ndarray:
        """∫λ, ∫λt, ∫λt² and the energy lost, for lines that cross the object: (4, muon)."""
        solid, floor = specimen.solid, specimen.scene.gap[1]
        outer, inner = (
            chords.spans(solid, lines, floor, growth) - np.float32(solid.center[2])
            for growth in (self.thickness, 0.0)
        )
        density = np.float32(self.shell / self.thickness)
        walls = np.add(
            even_moments(density, outer[0], inner[0]), even_moments(density, inner[1], outer[1])
        )

        heights = (np.ptp(solid.bounds[:, 2]) / 2 + self.gap) * np.array([1, -1])
        sheets = heights ** np.arange(3)[:, None] @ [[self.above], [self.below]]
        moments = chords.stretch(walls + sheets.astype(np.float32), lines)
        return np.concatenate([moments, moments[:1] * np.float32(self.loss)])
