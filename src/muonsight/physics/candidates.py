"""The materials to choose between, as users name them."""

from collections.abc import Iterable

from muonsight.physics.materials import Material, material
from muonsight.runtime.errors import InputError

MAX_CANDIDATES = 128
Z_GROUPS = ("low", "medium", "high")
_MEDIUM_FROM, _HIGH_FROM = 23, 57  # vanadium and lanthanum


def candidate(name: str) -> Material:
    """A material by name, or by name or formula and density in g/cm³, as in "NaCl@2.16"."""
    what, at, density = name.partition("@")
    if not at:
        return material(name)
    try:
        grams = float(density)
    except ValueError:
        raise InputError(
            f"{name!r}: put a density in g/cm³ after the @, as in NaCl@2.16."
        ) from None
    return material(what, grams)


def candidate_or_none(label: str) -> Material | None:
    """Labelled hits may be of something that has no tabulated name."""
    try:
        return candidate(label)
    except InputError:
        return None


def checked_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Names from a list or from comma-separated text, none of them the same material twice."""
    listed = names.split(",") if isinstance(names, str) else names
    stripped = tuple(name.strip() for name in listed if name.strip())
    if not 0 < len(stripped) <= MAX_CANDIDATES:
        raise InputError(f"give from 1 to {MAX_CANDIDATES} candidates, not {len(stripped)}.")
    seen: dict[Material | str, str] = {}
    for name in stripped:
        key = candidate_or_none(name) or name
        if key in seen:
            raise InputError(f"{seen[key]!r} and {name!r} are the same candidate. Leave one out.")
        seen[key] = name
    return stripped


def z_group(matter: Material) -> str:
    z = round(matter.effective_z)
    return Z_GROUPS[(z >= _MEDIUM_FROM) + (z >= _HIGH_FROM)]
