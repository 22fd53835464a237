"""Which column, if any, gives each muon's momentum."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from muonsight.hits.formats.source import Source
from muonsight.hits.layouts.directions import Directions
from muonsight.hits.layouts.spelling import column, letters_of, matching, split_unit
from muonsight.hits.remarks import lines_to_add
from muonsight.physics.kinematics import momentum_of
from muonsight.runtime.errors import InputError
from muonsight.runtime.table_files import Columns
from muonsight.scene.hit_format import MEV_PER_UNIT, SKIP
from muonsight.scene.model import Scene

_MOMENTUM = re.compile(r"(muon|mu)?(p|mom|momentum|ptot)(mu|muon)?")
_VECTOR = re.compile(r"mom(?!.*dir)|(?<![a-z])p_?[xyz]")
_BIN = re.compile(r"momentumbin")
_ENERGY = re.compile(
    r"(muon|mu|primary|initial)?(e|ke|ekin|kine|(kin|kinetic)?energy)(mu|muon|in)?"
)
_DEPOSIT = re.compile(r"dep|loss|d_?e_?dx|^d_?e($|[_\d])|charge|adc")
_SLOWEST_MEDIAN = 50.0  # MeV: muons below this hardly cross a tracker
_FASTEST_MEDIAN = 1e5  # MeV: a cosmic spectrum in keV has 3e6
_PRESSURES = ((50, 110), (375, 1100), (5e4, 1.1e5))  # of the air: in kPa, Torr or hPa, and Pa
_STEADY = 0.1  # the weather changes the air's pressure by a smaller share


@dataclass(frozen=True)
class MomentumColumn:
    name: str
    kind: Literal["momentum", "kinetic energy", "momentum bin"]
    unit: str = "mev"
    vectors: tuple[tuple[str, ...], ...] = ()  # columns whose length it is, in place of `name`

    @property
    def columns(self) -> list[str]:
        return [name for vector in self.vectors for name in vector] or [self.name]

    def of(self, batch: Columns) -> np.ndarray:
        """The file's own values. Of two vectors, the longer is the one at the top."""
        if not self.vectors:
            return batch[self.name]
        parts = np.array([[batch[name] for name in vector] for vector in self.vectors], float)
        return np.fmax.reduce(np.linalg.norm(parts, axis=1))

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
        return f"Momentum is taken from column{'s' * bool(self.vectors)} {self.name} ({what})."


def find_momentum(
    source: Source, scene: Scene, directions: Directions | None, rows: int
) -> MomentumColumn | None:
    """The column that the scene names, or one that is plainly a momentum. Never an energy."""
    stated = scene.hits
    if stated.momentum == SKIP:
        return None
    is_named = bool(stated.energy or stated.momentum)
    doubt = None
    for found in _named(source, scene) if is_named else _plain(source, directions):
        if found.kind == "momentum bin":
            return _checked_bins(source.label, found, scene)
        own_unit = split_unit(found.columns[0])[1]
        unit = (stated.energy_unit or "").lower() or (
            own_unit if own_unit in MEV_PER_UNIT else None
        )
        values = found.of(source.head(found.columns, rows))
        if np.isnan(values).all() and not is_named:
            continue
        values = values[np.isfinite(values) & (values > 0)] * MEV_PER_UNIT[unit or "mev"]
        if found.vectors and np.allclose(values, MEV_PER_UNIT[unit or "mev"], rtol=0.002):
            continue  # cosines
        if not (is_named or unit or found.vectors) and _may_be_a_pressure(found, values, scene):
            doubt = doubt or InputError(
                f"{source.label}: column {found.name} stays near {np.median(values):.5g}, as the "
                "air's pressure does, and no cosmic muons' momentum. If it is a beam's momentum in "
                f'MeV/c, put `momentum = "{found.name}"` under [hits]. Otherwise add:'
                + lines_to_add(momentum=SKIP)
            )
            continue
        _check_size(f"{source.label}: column {found.name}", values, unit, scene)
        return replace(found, unit=unit or "mev")
    if doubt:
        raise doubt
    return None


def _named(source: Source, scene: Scene) -> list[MomentumColumn]:
    key = "energy" if scene.hits.energy else "momentum"
    name = column(source, getattr(scene.hits, key), key)
    if name in matching(source, _BIN):
        return [MomentumColumn(name, "momentum bin")]
    if _DEPOSIT.search(split_unit(name)[0]):
        raise InputError(
            f"{source.label}: column {name} is an energy deposit, which says nothing of a muon's "
            "momentum. Take its line out of [hits]."
        )
    return [MomentumColumn(name, "kinetic energy" if scene.hits.energy else "momentum")]


def _plain(source: Source, directions: Directions | None) -> list[MomentumColumn]:
    """Whatever is named like a momentum, the plainest first."""
    names = sorted(matching(source, _MOMENTUM), key=lambda name: letters_of(name) == "p")
    found = [MomentumColumn(name, "momentum") for name in names]
    found += [MomentumColumn(name, "momentum bin") for name in matching(source, _BIN)]
    if directions and directions.columns.kind == "vector":
        vectors = directions.columns.names
        if _VECTOR.search(split_unit(vectors[0][0])[0]):
            found.append(MomentumColumn(", ".join(vectors[0]), "momentum", vectors=vectors))
    return found


def _checked_bins(label: str, found: MomentumColumn, scene: Scene) -> MomentumColumn:
    if not scene.detector.momentum_edges:
        raise InputError(
            f"{label} has a column {found.name}, but {scene.label} does not say what the bins "
            "mean. Add their edges in MeV/c under [detector], as in `momentum_edges = [1000, "
            '2000, 3700, 7800]`, or ignore them with `momentum = "-"` under [hits].'
        )
    return found


def _may_be_a_pressure(found: MomentumColumn, values: np.ndarray, scene: Scene) -> bool:
    if letters_of(found.name) != "p" or len(values) < 2:
        return False
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    is_air = high - low < _STEADY * median and any(a <= median <= b for a, b in _PRESSURES)
    return bool(is_air) and not _is_expected(median, scene)


def _is_expected(median: float, scene: Scene) -> bool:
    """Whether the scene's own beam or table has such momenta."""
    if scene.source.kind not in ("beam", "table"):
        return False
    expected = scene.source.spectrum().quantiles(np.array([0.5]))[0]
    return bool(0.5 < median * scene.detector.momentum_gain / expected < 2)


def _check_size(what: str, values: np.ndarray, unit: str | None, scene: Scene) -> None:
    """Refuse values, read as MeV, that are in another unit or are no muons' at all."""
    median = np.median(values) if len(values) else 0.0
    found = f"{what} has a median of {median:.3g} MeV"
    if median > _FASTEST_MEDIAN and not unit and not _is_expected(median, scene):
        raise InputError(
            f'{found}, too high for cosmic muons. If it is right, put `energy_unit = "MeV"` under '
            "[hits]. If it is in keV, add:" + lines_to_add(energy_unit="keV")
        )
    if median >= _SLOWEST_MEDIAN:
        return
    if not unit and median * MEV_PER_UNIT["gev"] > 4 * _SLOWEST_MEDIAN:
        raise InputError(
            f'{found}, too low for muons. If it is a deposit, put `momentum = "{SKIP}"` under '
            "[hits] and no `energy`. If it is the muon's own, in GeV, add:"
            + lines_to_add(energy_unit="GeV")
        )
    raise InputError(
        f"{found}, too low for muons that cross a tracker; it may be a deposit. To do without it, "
        "give no `energy` and add:" + lines_to_add(momentum=SKIP)
    )


def note_on_absence(source: Source) -> str:
    note = "No momentum is used."
    for name in matching(source, _ENERGY)[:1]:
        note += f' If {name} is the muon\'s kinetic energy, add `energy = "{name}"` under [hits].'
    return note
