"""A card for each object: what it may be made of, and all that was measured of it."""

from collections.abc import Mapping, Sequence

from muonsight.physics.constants import MM3_PER_CM3
from muonsight.report.digits import lengths, percent, place, significant
from muonsight.report.found import Found, claim_of, inverse_length, is_object, measure
from muonsight.report.markup import Html, facts, tag
from muonsight.scene.solids import UNKNOWN

_MOST_BARS = 4
_TERMS = (
    "The shorter a material's radiation length, the more it scatters muons. A bounding box is the "
    "smallest upright box around an object, which need not fill it. Errors are one standard "
    "deviation."
)


def cards(everything: Sequence[Found]) -> list[Html]:
    each = (_card(found, everything) for found in everything if is_object(found))
    return [tag("div.cards", *each), tag("p.aside", _TERMS)]


def badge(found: Found) -> Html:
    return tag(
        "button.badge",
        found["letter"],
        style=f"background: {found['colour']}",
        title="Show it in the slices",
        data_object=found["number"],
    )


def _card(found: Found, everything: Sequence[Found]) -> Html:
    wall = found.get("wall")
    hollow = f", hollow, with walls {significant(wall, 3)} mm thick" if wall else ""
    held = [other["name"] for other in everything if other["inside"] == found["name"]]
    measures = [
        ("Mass", measure(found, "mass", "kg")),
        ("Density", measure(found, "density", "g/cm³")),
        ("Effective Z", measure(found, "effective_z", "")),
        ("Radiation length", measure(found, "radiation_length", "mm")),
        ("Its inverse", _inverse(found)),
        ("Muons lost", _lost(found)),
        ("Shape", found.get("shape", "") + hollow),
        ("Centre", place(found["center"])),
        ("Bounding box", lengths(found["size"])),
        ("Walls' volume" if wall else "Volume", measure(found, "volume", "cm³", MM3_PER_CM3)),
        ("Inside", found["inside"] or ""),
        ("Holds", ", ".join(held)),
    ]
    remark = ""
    if found["material"] == UNKNOWN:
        remark = "It is not named. The bars show only which candidates come closest."
    elif found["alike"] and "claim" not in found:
        remark = f"Scattering cannot tell it from {', '.join(found['alike'])}."
    return tag(
        "article",
        tag("h3", badge(found), claim_of(found)),
        _bars(found["probabilities"]),
        tag("p.remark", remark) if remark else "",
        facts(measures),
        style=f"--own: {found['colour']}",
    )


def _inverse(found: Found) -> str:
    inverse = inverse_length(found)
    error = inverse * found["radiation_length_error"] / found["radiation_length"]
    return measure({"inverse": inverse, "inverse_error": error}, "inverse", "m⁻¹")


def _lost(found: Found) -> str:
    aimed = found.get("muons_aimed")
    return f"{found['muons_lost']:,} of {aimed:,} aimed at it" if aimed else ""


def _bars(probabilities: Mapping[str, float]) -> Html:
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])
    shown = max(_MOST_BARS - 1, sum(share >= 0.01 for _, share in ranked))
    if len(rest := ranked[shown:]) > 1:
        ranked[shown:] = [(f"{len(rest)} others", sum(share for _, share in rest))]
    rows = [
        tag(
            "tr",
            tag("th", name),
            tag("td.track", tag("div", tag("div", style=f"width: {share:.1%}"))),
            tag("td", percent(share)),
        )
        for name, share in ranked
    ]
    return tag("table.bars", *rows, aria_label="Probability of each candidate")
