"""What an inspector asks first of an analysis: is there heavy metal, and how much?"""

import math
from typing import NamedTuple

from muonsight.physics.candidates import candidate_or_none, z_group
from muonsight.physics.materials import material
from muonsight.report.digits import significant
from muonsight.report.found import Found, Results, total_mass
from muonsight.scene.solids import UNKNOWN
from muonsight.screening.verdicts import ALARM, CLEAR, INCONCLUSIVE

_SURE = 0.95  # as for a claim
_LIGHTEST_HEAVY = "UO2"  # of the common heavy materials, it has the longest radiation length
_COVERED = (
    "That holds in the imaged volume, wherever it got a tenth as many muons as its best place."
)


class Verdict(NamedTuple):
    gravity: str
    title: str
    reasons: list[str]


def verdict_on(results: Results) -> Verdict:
    objects, limit = results["objects"], results.get("limit_kg")
    heavy = [found for found in objects if _is_heavy(found)]
    doubtful = [found for found in objects if found not in heavy and _may_be_heavy(found)]
    reasons = [f"{_named(doubtful)} may be heavy metal."] if doubtful else []
    if not results.get("check", {}).get("passed", True):
        reasons.append("The fit did not pass its check: read the warnings below.")
    if heavy:
        amount = f"{mass}, " if (mass := total_mass(heavy)) else ""
        return Verdict(ALARM, f"Heavy metal found: {amount}in {_named(heavy)}", reasons)
    if not reasons and not limit:
        reasons.append("None was seen, but this analysis sets no limit on what it could miss.")
    if reasons or not limit:
        return Verdict(INCONCLUSIVE, "Heavy metal is not ruled out", reasons)
    return Verdict(
        CLEAR, f"No heavy metal found, down to lumps of {significant(limit)} kg", [_COVERED]
    )


def _heavy_share(found: Found) -> float:
    matters = ((candidate_or_none(name), share) for name, share in found["probabilities"].items())
    return sum(share for matter, share in matters if matter and z_group(matter) == "high")


def _is_heavy(found: Found) -> bool:
    return found["material"] != UNKNOWN and _heavy_share(found) >= _SURE


def _may_be_heavy(found: Found) -> bool:
    """The candidates may leave heavy metal out, so the radiation length is asked as well."""
    length = found["radiation_length"]
    shortest = length * math.exp(-2 * math.log1p(found["radiation_length_error"] / length))
    is_dense = shortest < material(_LIGHTEST_HEAVY).radiation_length
    return is_dense or _heavy_share(found) > 1 - _SURE


def _named(objects: list[Found]) -> str:
    *others, last = (found["name"] for found in objects)
    return " and ".join(filter(None, [", ".join(others), last]))
