"""What an analysis says besides its findings: what looks wrong, and what was allowed for."""

import math
from typing import Any

import numpy as np

from muonsight.forward.agreement import Agreement
from muonsight.objects.inventory import Inventory
from muonsight.objects.witnesses import Witness
from muonsight.runtime.feedback import with_error

_NOTABLE_SHEET, _NOTABLE_PLANES = 0.05, 0.015  # radiation lengths
_NOTABLE_STRAYS = 0.01  # for each muon
_MRAD = 1000
_NOTHING = "No object stands out from the air and the known fixtures."
_TOO_SHORT = "This scan is too short to rule out even a lump of heavy metal as wide as the volume."
_NO_DEPTH = (
    "The muons are parallel, so this scan cannot tell thin, dense matter from thick, light matter. "
    "Heights and radiation lengths hold only if each object is even throughout, and none is named."
)
_UNFINISHED = (
    "The muons show more than these solids explain, so the list is not complete and its errors "
    "may be too small. Mark what you know of the contents as `known`."
)
_SHAPES = {
    "too broad": "have more large angles than fit",
    "too narrow": "have fewer large angles than fit",
}


def warnings(inventory: Inventory) -> list[str]:
    """The ways in which the check of the fit failed."""
    found = [_NO_DEPTH] * inventory.parallel + [_UNFINISHED] * (not inventory.complete)
    groups = [each for each in (inventory.beside, *inventory.through.values()) if each]
    for fault, words, pick in (("cut above", "above", max), ("cut below", "below", min)):
        if cuts := [each.cut for each in groups if each.fault == fault]:
            found.append(
                f"The hits seem to have been cut on their angle: muons are missing {words} "
                f"{_MRAD * pick(cuts):.3g} mrad. That biases every radiation length, so errors "
                "are widened and nothing is named. Give the hits from before the cut."
            )
    if not any(each.cut for each in groups):
        found += _misshapen(inventory)
    found += map(_contradiction, inventory.spectrum.contradicted)
    if excess := inventory.unexplained:
        place = excess.points.mean(axis=0) + inventory.scene.region.center
        found.append(
            f"Near ({', '.join(str(round(each)) for each in place)}) the muons show "
            f"{'more' if excess.lengths > 0 else 'less'} matter than the solids have, by "
            f"{excess.significance:.0f} standard deviations. Errors there are widened."
        )
    return found


def _misshapen(inventory: Inventory) -> list[str]:
    found = []
    for fault, words in _SHAPES.items():
        if faulty := {
            name: each for name, each in inventory.through.items() if each.fault == fault
        }:
            unnamed = [name for name, each in faulty.items() if each.spoils_name]
            withheld = f" and no name is given to {', '.join(unnamed)}" * bool(unnamed)
            found.append(
                f"The muons through {', '.join(faulty)} {words}, so errors are widened{withheld}. "
                "The matter may be uneven, or the spectrum not that of [source]."
            )
        if inventory.beside and inventory.beside.fault == fault:
            found.append(
                f"The muons beside the objects {words}, so errors are widened. Check [source] and "
                "the planes' `resolution`."
            )
    return found


def _contradiction(witness: Witness) -> str:
    return (
        f"The muons contradict what is `known` of {witness.name}: it scatters "
        f"{math.exp(witness.excess):.2g} times as much as declared. Check its material and size."
    )


def check_table(inventory: Inventory) -> dict[str, Any]:
    def bins(name: str | None, each: Agreement) -> dict[str, Any]:
        return {
            "through": name,
            "edges": each.edges.round(5).tolist(),
            "seen": each.seen.tolist(),
            "expected": each.expected.round(1).tolist(),
            "allowed": each.allowed.round(1).tolist(),
            "fault": each.fault,
        }

    groups = [*inventory.through.items(), (None, inventory.beside)]
    return {
        "passed": not (found := warnings(inventory)),
        "warnings": found,
        "deflections": [bins(name, each) for name, each in groups if each],
    }


def site_table(inventory: Inventory) -> dict[str, Any]:
    site, spectrum = inventory.site, inventory.spectrum
    numbers = {
        "electrons": site.electrons,
        "strays": site.strays,
        "plane_radiation_lengths": site.scene.detector.lengths,
        "resolution_factor": site.noise**0.5,
        "momentum_scale": site.stated.source.momentum_scale * math.exp(-spectrum.excess / 2),
        "momentum_scale_error": spectrum.error / 2,
    }
    return {key: float(f"{value:.3g}") for key, value in numbers.items()}


def allowances(inventory: Inventory) -> list[str]:
    site, found = inventory.site, []
    sheets = ("above", site.roof, site.roof_height), ("below", site.floor, site.floor_height)
    found += [
        f"A sheet of {lengths:.2g} radiation lengths lies {side} the volume, near z = {height:.0f} "
        "mm. That is allowed for."
        for side, lengths, height in sheets
        if lengths > _NOTABLE_SHEET
    ]
    planes = site.scene.detector.lengths
    if planes > 2 * site.stated.detector.lengths + _NOTABLE_PLANES:
        found.append(
            f"Each plane scatters as {planes:.2g} radiation lengths, more than the scene "
            "says. That is allowed for."
        )
    if site.electrons:
        found.append(
            f"There are {site.electrons:.2f} electrons for each muon. They are allowed for."
        )
    if site.strays > _NOTABLE_STRAYS:
        share = site.strays / (1 + site.strays + site.electrons)
        found.append(f"{share:.0%} of the tracks fit no muon, and count for little.")
    if site.reads_kinks:
        found.append("Each muon's momentum is estimated from its kinks among the planes.")
    return found + _spectrum(inventory)


def _spectrum(inventory: Inventory) -> list[str]:
    spectrum, found = inventory.spectrum, []
    if spectrum.heard:
        factor = math.exp(-spectrum.excess / 2)
        found.append(
            f"Going by {' and '.join(spectrum.heard)}, momenta are "
            f"{with_error(factor, factor * spectrum.error / 2)} times those assumed. The "
            "radiation lengths and masses allow for that."
        )
    errors = [m.radiation_length_error / m.radiation_length for _, m in inventory.findings.objects]
    if errors and spectrum.error > 0.75 * np.log1p(min(errors)):
        found.append(
            f"The site's spectrum is the largest doubt: {spectrum.error:.0%} in every radiation "
            "length. `calibrate`, on a scan of a known block, would sharpen the answer."
        )
    return found


def limits(inventory: Inventory) -> list[str]:
    findings, limit = inventory.findings, inventory.limit_kg
    if not inventory.complete:
        return []
    if limit is None:
        return [_TOO_SHORT]
    missed = f"A lump of heavy metal of up to {float(f'{limit:.2g}'):g} kg could have been missed."
    return [_NOTHING] * (not findings.objects and not findings.cavities) + [missed]
