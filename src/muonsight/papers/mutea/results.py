"""`reproduce mutea`: the paper's figures and numbers, with its published values beside ours."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from muonsight.papers.mutea import phantoms
from muonsight.papers.mutea.paths import (
    CHORD,
    DEPTHS,
    MIDDLE,
    OURS,
    PAPER,
    Simulate,
    Slab,
    Traces,
    peak_width,
    trace,
    width_68,
)
from muonsight.papers.write_up import save_write_up
from muonsight.physics.materials import material
from muonsight.report import paths_and_phantoms as draw
from muonsight.runtime.feedback import quietly, report_progress

TITLE = "MuTEA: Muon Trajectory Estimate Algorithm for Muon Tomography"
PUBLISHED_PEAK_WIDTH = {"x": 47.3, "y": 47.0}  # µm, at mid-depth in 5 cm of tungsten
SERIES = {
    "thickness": [Slab(thickness=thickness) for thickness in (10, 20, 30, 50, 70, 100)],
    "material": [Slab(material=name) for name in ("Al", "Fe", "Cu", "Pb", "W", "U")],
    "resolution": [Slab(resolution=sigma) for sigma in (0.0, 0.1, 0.3, 0.5, 1.0)],
}
FULL, QUICK = (200_000, 1.0), (20_000, 0.25)  # muons a slab, and the share of the paper's exposures
_UM_PER_MM = 1000.0


def reproduce_mutea(output: Path, *, quick: bool, simulate: Simulate) -> Path:
    """Write the tables and figures into the folder `output`, and return the path of its summary."""
    muons, share = QUICK if quick else FULL
    slabs = list(dict.fromkeys(slab for series in SERIES.values() for slab in series))
    by_slab, scanned = {}, {}
    for seed, slab in enumerate(slabs):
        report_progress("Following paths", seed, len(slabs))
        with quietly():
            traces = trace(slab, muons, seed, simulate)
        by_slab[slab] = _widths(slab, traces)
        if slab == Slab():
            tungsten = traces
    for seed, name in enumerate(phantoms.HOURS):
        report_progress("Imaging the phantoms", seed, len(phantoms.HOURS))
        with quietly():
            scanned[name] = phantoms.scan(name, share, seed, simulate)

    tables = {
        "contrast": _contrast(scanned),
        "densities": _densities(scanned),
        "residuals_at_mid_depth": _mid_depth(tungsten),
        "residuals_by_depth": by_slab[Slab()],
    }
    for varied, series in SERIES.items():
        tables[f"residuals_by_{varied}"] = pl.concat(by_slab[slab][MIDDLE] for slab in series)
    figures = dict([*_path_figures(tungsten, by_slab, tables), *_phantom_figures(scanned)])
    return save_write_up(output, _introduction(muons, share), tables, figures, decimals=2)


def _widths(slab: Slab, traces: Traces) -> pl.DataFrame:
    """Each method's 68% width in µm, at each depth."""
    setting = {
        "material": slab.material,
        "thickness (mm)": slab.thickness,
        "radiation lengths": slab.thickness / material(slab.material).radiation_length,
        "resolution (mm)": slab.resolution,
        "depth (mm)": DEPTHS * slab.thickness,
    }
    widths = {
        method: [_UM_PER_MM * width_68(layer) for layer in traces.residuals(method)]
        for method in traces.estimates
    }
    return pl.DataFrame(setting | widths)


def _mid_depth(traces: Traces) -> pl.DataFrame:
    rows = [
        {"measure": f"{name}, {axis}", "published": published.get(axis)}
        | {
            method: _UM_PER_MM * measure(traces.residuals(method)[MIDDLE, number])
            for method in traces.estimates
        }
        for name, measure, published in (
            ("Gaussian fitted to the peak", peak_width, PUBLISHED_PEAK_WIDTH),
            ("68% width", width_68, {}),
        )
        for number, axis in enumerate("xy")
    ]
    return pl.DataFrame(rows)


def _contrast(scanned: dict[str, phantoms.Phantom]) -> pl.DataFrame:
    rows = [
        {"regions": " against ".join(regions), "published": published}
        | {label: scanned[name].contrast(label, *regions) for label in phantoms.IMAGES}
        for (name, *regions), published in phantoms.PUBLISHED_CONTRAST.items()
    ]
    return pl.DataFrame(rows)


def _densities(scanned: dict[str, phantoms.Phantom]) -> pl.DataFrame:
    places = {region: name for name, *pair in phantoms.PUBLISHED_CONTRAST for region in pair}
    rows = [
        (
            region,
            scanned[name].true_density(region),
            float(scanned[name].section("map").values[scanned[name].region(region)].mean()),
        )
        for region, name in places.items()
    ]
    return pl.DataFrame(rows, ["region", "true", "map"], orient="row")


def _path_figures(
    tungsten: Traces, by_slab: dict[Slab, pl.DataFrame], tables: dict[str, pl.DataFrame]
) -> Iterator[tuple[str, Figure]]:
    """Each figure, named after its number in the paper."""
    paths = {PAPER: tungsten.estimates[PAPER], "true": tungsten.truth}
    departures = {name: path - tungsten.incoming for name, path in paths.items()}
    yield "fig3_paths", draw.example_paths(DEPTHS * Slab().thickness, departures)

    middle = _UM_PER_MM * tungsten.residuals(PAPER)[MIDDLE]
    fitted = list(map(peak_width, middle))
    yield "fig4_residuals", draw.residual_peaks(middle, fitted, [*PUBLISHED_PEAK_WIDTH.values()])

    methods, by_depth = [PAPER, OURS, CHORD], by_slab[Slab()]
    law = by_depth[PAPER][MIDDLE] * (4 * DEPTHS * (1 - DEPTHS)) ** 1.5
    depth = by_depth.select("depth (mm)", *methods, pl.Series("the shape of equation 15", law))
    yield "fig5_depth", draw.width_curves({"5 cm of tungsten": depth})

    panels = {
        "Tungsten, at mid-depth": tables["residuals_by_thickness"]["thickness (mm)", *methods],
        "5 cm, at mid-depth": tables["residuals_by_material"]["material", *methods],
    }
    yield "fig6_thickness_and_material", draw.width_curves(panels)

    panels = {
        f"{method}, by the planes' resolution": by_depth.select(
            "depth (mm)",
            *(by_slab[s][method].alias(f"{s.resolution:g} mm") for s in SERIES["resolution"]),
        )
        for method in (PAPER, OURS)
    }
    yield "fig7_resolution", draw.width_curves(panels)


def _phantom_figures(scanned: dict[str, phantoms.Phantom]) -> Iterator[tuple[str, Figure]]:
    compared = ("poca, smoothed", "mutea, smoothed", "map")
    for name, number in (("zhong", 12), ("canister", 13), ("sand", 15)):
        images = {method: scanned[name].images[method] for method in compared}
        yield f"fig{number}_{name}", draw.phantom_views(images)
    for name, number in (("canister", 14), ("sand", 16)):
        phantom = scanned[name]
        pairs = [regions for of, *regions in phantoms.PUBLISHED_CONTRAST if of == name]
        masks = {region: phantom.region(region) for pair in pairs for region in pair}
        panels = {}
        for method in compared:
            lines = [f"κ = {phantom.contrast(method, a, b):.2f}, {a} against {b}" for a, b in pairs]
            panels["\n".join([method, *lines])] = phantom.section(method)
        yield f"fig{number}_{name}_regions", draw.region_histograms(panels, masks)


def _introduction(muons: int, share: float) -> list[str]:
    hours = ", ".join(f"{share * full:g} hours for {name}" for name, full in phantoms.HOURS.items())
    return [
        "# MuTEA, reproduced",
        f'"{TITLE}", on simulated hits with no momentum.',
        "**Contrast** is κ between two regions of the level slice through a phantom's middle. The "
        "published values are from measured data, and the paper does not say where its regions "
        "end; ours are every voxel whose centre truly lies in one. `mutea` is the paper's method, "
        "`poca` the one that it sets out to improve, and `map` our own. The first two have one "
        "filter on large angles, and are compared both raw and with the same threshold and "
        f"smoothing. The exposures are {hours}.",
        "**Densities** are each region's mean 1/X0 in 1/m. κ rewards any smooth image, even one "
        "that has lost an object, so read it together with these.",
        f"**Residuals** are estimated less true positions in a slab, from {muons:,} muons each, in "
        "µm. They are 68% widths over both axes unless the table says otherwise. `MuTEA` is the "
        "paper's path. `ours` also weighs the tracks' errors and the muon's loss of energy.",
    ]
