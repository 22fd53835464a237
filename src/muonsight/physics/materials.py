"""Elements, common compounds and users' formulas."""

import csv
import math
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from muonsight.physics.constants import MM3_PER_CM3
from muonsight.runtime.errors import InputError, suggestion

GAS_DENSITY = 0.02  # g/cm³; anything lighter counts as a gas
_BRITISH = {"aluminium": "aluminum", "caesium": "cesium", "sulphur": "sulfur"}


@dataclass(frozen=True)
class Element:
    symbol: str
    z: int
    molar_mass: float  # g/mol


@dataclass(frozen=True)
class Material:
    name: str
    density: float  # g/cm³
    radiation_length: float  # mm
    mean_excitation: float  # eV
    composition: tuple[tuple[Element, float], ...]  # shares of the mass

    @property
    def is_gas(self) -> bool:
        return self.density < GAS_DENSITY

    @property
    def moles(self) -> list[tuple[Element, float]]:
        """Each element with its moles per mm³."""
        grams = self.density / MM3_PER_CM3
        return [(atom, grams * share / atom.molar_mass) for atom, share in self.composition]

    @property
    def effective_z(self) -> float:
        """The atomic number, averaged by mass."""
        return sum(atom.z * share for atom, share in self.composition)


@cache
def material(name: str, density: float | None = None) -> Material:
    """Look up a material's density, radiation length and composition.

    Args:
        name: An element's symbol or name, a named compound, or a formula such as "Bi4Ge3O12".
        density: In g/cm³, in place of the tabulated one. A formula needs it.
    """
    if density is not None and not 0 < density < math.inf:
        raise InputError(f"the density of {name!r} must be above 0 g/cm³, not {density}.")
    tabulated = _lookup(name.strip(), may_be_formula=density is not None)
    if tabulated is None:
        return _from_formula(name.strip(), density)
    if density is None:
        return tabulated
    length = tabulated.radiation_length * tabulated.density / density
    return replace(tabulated, density=density, radiation_length=length)


def _lookup(name: str, may_be_formula: bool) -> Material | None:
    key = name.lower().replace(" ", "-").replace("_", "-")
    found = _table().get(_BRITISH.get(key, key))
    # With a density, "CO" is carbon monoxide and not cobalt.
    if found and may_be_formula and name != found.name and len(name) == 2 and name.isupper():
        return None if _atoms(name) else found
    return found


def _atoms(formula: str) -> list[tuple[Material, float]]:
    """The elements of a formula with their shares of the mass; empty if it is not a formula."""
    import periodictable
    from pyparsing import ParseBaseException

    try:
        shares = periodictable.formula(formula).mass_fraction
        return [(_table()[atom.symbol.lower()], share) for atom, share in shares.items()]
    except (ValueError, KeyError, ZeroDivisionError, ParseBaseException):
        return []


def _from_formula(formula: str, density: float | None) -> Material:
    parts = _atoms(formula)
    if not parts:
        raise InputError(
            f"unknown material {formula!r}.{suggestion(formula, _table())} Use an element's "
            "symbol, a name such as water or concrete, or a formula with a density."
        )
    if density is None:
        raise InputError(f"the formula {formula!r} needs a `density` in g/cm³.")
    composition = tuple((part.composition[0][0], share) for part, share in parts)
    # Bragg's rules: 1/X0 adds by mass, and ln I by number of electrons.
    per_gram = sum(share / (part.radiation_length * part.density) for part, share in parts)
    electrons = [share * atom.z / atom.molar_mass for atom, share in composition]
    log_excitation = sum(
        count * math.log(part.mean_excitation)
        for count, (part, _) in zip(electrons, parts, strict=True)
    ) / sum(electrons)
    length = 1 / (per_gram * density)
    return Material(formula, density, length, math.exp(log_excitation), composition)


@cache
def _table() -> dict[str, Material]:
    """Tabulated materials by lower-case name and alias."""
    text = files("muonsight.physics").joinpath("materials.csv").read_text(encoding="utf-8")
    rows = list(csv.DictReader(line for line in text.splitlines() if not line.startswith("#")))
    elements = {
        row["name"]: Element(row["name"], int(row["z"]), float(row["molar_mass"]))
        for row in rows
        if row["z"]
    }
    table: dict[str, Material] = {}
    for row in rows:
        shares = (part.split(":") for part in row["composition"].split())
        entry = Material(
            row["name"],
            float(row["density"]),
            float(row["radiation_length"]),
            float(row["mean_excitation"]),
            tuple((elements[symbol], float(share)) for symbol, share in shares),
        )
        table |= {key.lower(): entry for key in (row["name"], row["alias"]) if key}
    return table
