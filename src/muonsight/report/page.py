"""The report of an analysis: one HTML file that works offline."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
import xarray as xr

from muonsight.report.image_views import Found, claim_of, known_scene, slice_views, space_view
from muonsight.report.markup import Html, document, facts, save_page, tag
from muonsight.report.space import colour
from muonsight.runtime.feedback import with_error
from muonsight.scene.files import settings_of
from muonsight.scene.solids import UNKNOWN

Results = Mapping[str, Any]

_MOST_BARS = 4
_NOTHING = (
    "Nothing stands out from the air and the known fixtures. A small or light object may need a "
    "longer exposure, or may lie where few muons went."
)
_MOMENTUM = {
    "exact": "measured for each muon",
    "binned": "measured in bins",
    "none": "not measured; the source's spectrum is assumed",
}


def write_report(image: xr.Dataset, results: Results, path: Path) -> None:
    """Write the report of an image and of `results`, the contents of results.json."""
    save_page(report_page(image, results), path)


def report_page(image: xr.Dataset, results: Results) -> str:
    objects = results["objects"]
    count = {0: "No object", 1: "One object"}.get(len(objects), f"{len(objects)} objects")
    size = _lengths(image.sizes[axis] * image.attrs["voxel"] for axis in "xyz")
    header = tag(
        "header",
        tag("p.kind", "Muon scattering scan"),
        tag("h1", f"{count} found"),
        tag("p", f"{results['data']['rows_used']:,} muons, imaged over {size}"),
    )
    cards = [_card(number, found) for number, found in enumerate(objects)]
    sections = [
        tag(
            "section.findings",
            tag("div", header, *_findings(results)),
            space_view(image, objects, results.get("cavities", ())),
        ),
        _section("Slices", slice_views(image, objects)),
        _section("Materials", tag("div.cards", *cards)) if cards else "",
        _section("Data quality", _quality(image, results["data"])),
        _section("Settings", *_settings(image, results)),
    ]
    return document(f"muonsight: {count.lower()} found", [tag("main", *sections)])


def _section(title: str, *content: str) -> Html:
    return tag("section", tag("h2", title), *content, id=title.split()[0].lower())


def _findings(results: Results) -> list[Html]:
    items = [
        tag("li", _badge(number, found), tag("p", found["summary"]))
        for number, found in enumerate(results["objects"])
    ]
    cavities = [
        f"{each['name'].capitalize()}: {each['summary']}" for each in results.get("cavities", ())
    ]
    remarks = results.get("remarks", [] if items else [_NOTHING])
    warnings = results.get("check", {}).get("warnings", [])
    rest = [text for text in (*cavities, *remarks) if text not in warnings]
    return [
        *(tag("p.warning", text) for text in warnings),
        tag("ol", *items),
        *(tag("p", text) for text in rest),
    ]


def _badge(number: int, found: Found) -> Html:
    return tag(
        "button.badge",
        found["name"],
        style=f"background: {colour(number)}",
        title="Show it in the slices",
        data_object=number,
    )


def _card(number: int, found: Found) -> Html:
    shape = found.get("shape", "") + (", hollow" if found.get("wall") else "")
    measures = [
        ("Radiation length", _measure(found, "radiation_length", "mm")),
        ("Mass", _measure(found, "mass", "kg")),
        ("Shape", shape),
        ("Centre", "(" + ", ".join(map(_number, found["center"])) + ") mm"),
        ("Bounding box", _lengths(found["size"])),
        ("Volume", _measure(found, "volume", "cm³", 1000)),
        ("Inside", found["inside"] or ""),
    ]
    remark = ""
    if found["material"] == UNKNOWN:
        remark = "It is not named. The bars show only which candidates come closest."
    elif found["alike"] and "claim" not in found:
        remark = f"Scattering cannot tell it from {', '.join(found['alike'])}."
    return tag(
        "article",
        tag("h3", _badge(number, found), claim_of(found)),
        _bars(found["probabilities"]),
        tag("p.remark", remark) if remark else "",
        facts(measures),
        style=f"--own: {colour(number)}",
    )


def _measure(found: Found, key: str, unit: str, per: float = 1) -> str:
    """Empty if the results lack it, as stored ones may."""
    if key not in found:
        return ""
    value, error = found[key] / per, found.get(f"{key}_error", 0) / per
    return f"{with_error(value, error) if error else _number(value)} {unit}"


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
            tag("td", _percent(share)),
        )
        for name, share in ranked
    ]
    return tag("table.bars", *rows, aria_label="Probability of each candidate")


def _quality(image: xr.Dataset, data: Results) -> Html:
    muons = image["muons"].values
    low, middle = np.quantile(muons[muons > 0], [0.05, 0.5])
    resolution = " and ".join(
        f"{sigma:.2g} mm in {axis}" for axis, sigma in zip("xy", data["resolution"], strict=True)
    )
    rows = [
        ("Rows read", f"{data['rows_read']:,}"),
        ("Rows used", f"{data['rows_used']:,} ({data['rows_used'] / data['rows_read']:.1%})"),
        ("Rows dropped", _causes(data["dropped"])),
        ("Hits left out", _causes(data["ignored_hits"])),
    ]
    rig = [
        ("Resolution", resolution),
        ("Momentum", _MOMENTUM[data["momentum"]]),
        ("Coverage", f"muons reached {np.count_nonzero(muons) / muons.size:.1%} of the voxels"),
        ("Muons per voxel", f"median {middle:,.0f}; one in twenty has {low:,.0f} or fewer"),
    ]
    notes = tag("ul.notes", *(tag("li", note) for note in data["notes"]))
    return tag("div.columns", facts(rows), facts(rig), notes)


def _causes(counts: Mapping[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return "\n".join(f"{count:,} {cause}" for cause, count in ranked) or "none"


def _settings(image: xr.Dataset, results: Results) -> list[Html]:
    settings = results["settings"]
    listed = [
        ("Hits", "\n".join(settings["hits"]) or "a table in memory"),
        ("Scene", settings["scene"] or "given in Python"),
        ("Candidates", ", ".join(settings["candidates"])),
        ("Image", f"{image.attrs['method']}, on {image.attrs['voxel']:g} mm voxels"),
        ("Version", f"muonsight {results['muonsight_version']}"),
    ]
    scene = tag(
        "details.on-screen",
        tag("summary", "The scene as the analysis used it"),
        tag("pre", tomli_w.dumps(settings_of(known_scene(image)))),
    )
    return [tag("pre.command", settings["command"]), facts(listed), scene]


def _number(value: float) -> str:
    return (f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 1) + 0:g}").replace("-", "−")


def _lengths(lengths: Iterable[float]) -> str:
    return (" × ".join(map(_number, lengths)) + " mm").replace(" ", "\N{NO-BREAK SPACE}")


def _percent(share: float) -> str:
    """Never 0% or 100%, which no measurement earns."""
    return "< 0.1%" if share < 0.001 else "> 99.9%" if share > 0.999 else f"{share:.1%}"
