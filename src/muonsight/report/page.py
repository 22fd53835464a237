"""The report of an analysis: one HTML file that works offline."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from muonsight.physics.constants import SECONDS_PER_HOUR
from muonsight.report.cards import badge, cards
from muonsight.report.digits import lengths, significant
from muonsight.report.fit_check import fit_check
from muonsight.report.found import Found, Results, is_object, listed, total_mass
from muonsight.report.image_views import found_view, known_scene
from muonsight.report.markup import Html, document, facts, save_page, section, tag
from muonsight.report.provenance import IN_MEMORY, date_in_words, exposure_in_words, repetition
from muonsight.report.slice_views import slice_views
from muonsight.report.verdict import verdict_on
from muonsight.scene.files import as_toml, settings_of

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
    objects, everything, verdict = results["objects"], listed(results), verdict_on(results)
    count = {0: "No object", 1: "One object"}.get(len(objects), f"{len(objects)} objects")
    header = tag(
        "header",
        tag("p.kind", "Muon scattering scan"),
        tag(
            f"div.verdict.{verdict.gravity}",
            tag("strong", verdict.title),
            *(tag("p", reason) for reason in verdict.reasons),
        ),
        _scan(image, results["data"]),
    )
    mass = total_mass(objects) * (len(objects) > 1)
    title = tag("h1", f"{count} found"), tag("p.total", f"{mass} in all") if mass else ""
    findings = tag("div", *title, *_findings(results, everything))
    sections = [
        tag("section.findings", findings, found_view(image, everything)),
        section("Slices", slice_views(image, everything)),
        section("Materials", *cards(everything)) if objects else "",
        section("Check of the fit", *fit_check(results["check"])) if "check" in results else "",
        section("Data quality", _quality(image, results["data"])),
        section("Settings", *_settings(image, results)),
    ]
    return document(f"muonsight: {count.lower()} found", [tag("main", header, *sections)])


def _scan(image: xr.Dataset, data: Results) -> Html:
    size = lengths(image.sizes[axis] * image.attrs["voxel"] for axis in "xyz")
    rate = ""
    if hours := data.get("hours"):
        whole = data["rows_used"] - data.get("rows_one_sided", 0)
        rate = f"{significant(whole / hours / SECONDS_PER_HOUR, 3)} tracks a second"
        rate += ", assumed from the scene's source" * (data["hours_from"] == "estimate")
    scanned = f"{data['rows_used']:,} muons, imaged over {size}"
    return tag(
        "div.columns",
        facts([("Scan", scanned), ("Date", date_in_words(data))]),
        facts([("Exposure", exposure_in_words(data)), ("Rate", rate)]),
    )


def _findings(results: Results, everything: Sequence[Found]) -> list[Html]:
    def item(found: Found) -> Html:
        name = "" if is_object(found) else f"{found['name'].capitalize()}: "
        return tag("li", badge(found), tag("p", name + found["summary"]))

    remarks = results.get("remarks", [] if everything else [_NOTHING])
    warnings = results.get("check", {}).get("warnings", [])
    return [
        *(tag("p.warning", text) for text in warnings),
        tag("ol", *map(item, everything)),
        *(tag("p.remark", text) for text in remarks if text not in warnings),
    ]


def _quality(image: xr.Dataset, data: Results) -> Html:
    muons, lost = image["muons"].values, data.get("rows_one_sided")
    low, middle = np.quantile(muons[muons > 0], [0.05, 0.5])
    resolution = " and ".join(
        f"{sigma:.2g} mm in {axis}" for axis, sigma in zip("xy", data["resolution"], strict=True)
    )
    rows = [
        ("Rows read", f"{data['rows_read']:,}"),
        ("Rows used", f"{data['rows_used']:,} ({data['rows_used'] / data['rows_read']:.1%})"),
        ("Stopped or lost", f"{lost:,} of those have no lower track" if lost else ""),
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
    background = settings.get("background")
    listed = [
        ("Hits", "\n".join(settings["hits"]) or IN_MEMORY),
        ("Poses", "\n".join(settings.get("poses", ()))),
        ("Background run", "" if background is None else "\n".join(background) or IN_MEMORY),
        ("Scene", settings["scene"] or "given in Python"),
        ("Candidates", ", ".join(settings["candidates"])),
        ("Image", f"{image.attrs['method']}, on {image.attrs['voxel']:g} mm voxels"),
        ("Version", f"muonsight {results['muonsight_version']}"),
    ]
    title, tables = "The scene as the analysis used it", settings_of(known_scene(image))
    scene = as_toml({key: table for key, table in tables.items() if table})
    return [
        *repetition(settings),
        facts(listed),
        tag("details.on-screen", tag("summary", title), tag("pre", scene)),
        tag("div.on-paper", tag("h4", title), tag("pre", scene)),
    ]
