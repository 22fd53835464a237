"""Which column, if any, gives each muon's momentum."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from muonsight.hits.formats.source import Source
from muonsight.hits.layouts.spelling import column, matching, split_unit
from muonsight.hits.remarks import lines_to_add
from muonsight.physics.kinematics import momentum_of
from muonsight.runtime.errors import InputError
from muonsight.scene.hit_format import MEV_PER_UNIT, SKIP, HitFormat

_MOMENTUM = re.compile(r"(muon|mu)?(p|mom|momentum|ptot)(mu|muon)?")
_BIN = re.compile(r"momentumbin")
_ENERGY = re.compile(
    r"(muon|mu|primary|initial)?(e|ke|ekin|kine|(kin|kinetic)?energy)(mu|muon|in)?"
)
_DEPOSIT = re.compile(r"dep|loss|d_?e_?dx|^d_?e($|[_\d])|charge|adc")
_SLOWEST_MEDIAN = 50.0  # MeV: muons below this hardly cross a tracker


@dataclass(frozen=True)
class MomentumColumn:
    name: str
    kind: Literal["momentum", "kinetic energy", "momentum bin"]
    unit: str = "mev"

    def convert(self, values: np.ndarray) -> np.ndarray:
        """MeV/c, or the bin's number."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = values * MEV_PER_UNIT[self.unit]
            if self.kind == "kinetic energy":
                values = momentum_of(np.where(values > 0, values, np.nan))
            return values.astype(np.float32, copy=False)

    def __str__(self) -> str:
        unit = f"{self.unit[0].upper()}eV".replace("K", "k") + "/c" * (self.kind == "momentum")
        what = self.kind if self.kind == "momentum bin" else f"{self.kind} in {unit}"
        return f"Momentum is taken from column {self.name} ({what})."


def find_momentum(source: Source, stated: HitFormat, rows: int) -> MomentumColumn | None:
    """The column that the scene names, or one that is plainly a momentum. Never an energy."""
    if stated.momentum == SKIP:
        return None
    if stated.energy:
        name = column(source, stated.energy, "energy")
    elif stated.momentum:
        name = column(source, stated.momentum, "momentum")
    elif names := matching(source, _MOMENTUM) + matching(source, _BIN):
        name = names[0]
    else:
        return None
    plain, own_unit = split_unit(name)
    if name in matching(source, _BIN):
        return MomentumColumn(name, "momentum bin")
    if _DEPOSIT.search(plain):
        raise InputError(
            f"{source.label}: column {name} is an energy deposit, which says nothing of a muon's "
            "momentum. Take its line out of [hits]."
        )
    unit = (stated.energy_unit or "").lower() or (own_unit if own_unit in MEV_PER_UNIT else None)
    values = source.head([name], rows)[name]
    if np.isnan(values).all() and not (stated.energy or stated.momentum):
        return None
    values = values[np.isfinite(values) & (values > 0)]
    median = np.median(values) * MEV_PER_UNIT[unit or "mev"] if len(values) else 0.0
    if median < _SLOWEST_MEDIAN:
        found = f"{source.label}: column {name} has a median of {median:.3g} MeV, too low for muons"
        if not unit and median * MEV_PER_UNIT["gev"] > 4 * _SLOWEST_MEDIAN:
            raise InputError(
                f'{found}. If it is a deposit, put `momentum = "{SKIP}"` under [hits] and no '
                "`energy`. If it is the muon's own, in GeV, add:" + lines_to_add(energy_unit="GeV")
            )
        raise InputError(
            f"{found} that cross a tracker; it may be a deposit. To do without it, give no "
            "`energy` and add:" + lines_to_add(momentum=SKIP)
        )
    return MomentumColumn(name, "kinetic energy" if stated.energy else "momentum", unit or "mev")


def note_on_absence(source: Source) -> str:
    note = "No momentum is used."
    for name in matching(source, _ENERGY)[:1]:
        note += f' If {name} is the muon\'s kinetic energy, add `energy = "{name}"` under [hits].'
    return note
