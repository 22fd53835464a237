"""The commands that say what is inside."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import muonsight
from muonsight.cli.arguments import (
    Commands,
    add_background,
    add_hits,
    add_output,
    add_poses,
    add_scheduler,
    command,
)
from muonsight.cli.watching import add_watch, heading, is_watching, looks, until_interrupted
from muonsight.runtime.errors import InputError


def demo(options: Namespace) -> None:
    """Simulate a built-in scene and analyze it."""
    print(muonsight.demo(options.output), end="\n\n")
    _print_files(options.output)


def analyze(options: Namespace) -> None:
    """Find the objects in the volume, name and weigh them, and write a report."""
    settings = {key: getattr(options, key) for key in ("background", "poses", "hours", "output")}
    settings["client"] = options.scheduler
    if options.candidates:
        settings["candidates"] = ",".join(options.candidates)
    if is_watching(options):
        _watch(options, settings)
    else:
        print(muonsight.analyze(options.hits, options.scene, **settings), end="\n\n")
    _print_files(options.output)


def _watch(options: Namespace, settings: dict[str, Any]) -> None:
    from muonsight.workflows.settling import object_history, save_history, settling_outputs

    if options.hours is not None:
        raise InputError("a watched scan grows, so --hours cannot be right for it. Leave it out.")
    outputs = settling_outputs(options.output)
    results: list[dict[str, Any]] = []
    with until_interrupted(results):
        for analysis in looks(muonsight.analyze, options, **settings):
            results.append(analysis.results)
            save_history(object_history(results), outputs)
            data = analysis.results["data"]
            print(f"{heading(data['rows_used'], data['hours'])}:\n{analysis}\n")


def tracks(options: Namespace) -> None:
    """Write each muon's two lines, angle, offset, vertices and estimated momentum."""
    muonsight.tracks(options.hits, options.scene, output=options.output)
    print(options.output)


def calibrate(options: Namespace) -> None:
    """Fix the site's momentum scale from a scan of known objects, and write a scene with it."""
    result = muonsight.calibrate(
        options.hits, options.scene, object=options.object, output=options.output
    )
    print(f"{result}\n\nScene: {options.output}")


def _print_files(folder: Path) -> None:
    from muonsight.workflows.analysis import PICTURE, REPORT, RESULTS

    for label, name in (("Report: ", REPORT), ("Picture:", PICTURE), ("Results:", RESULTS)):
        print(label, folder / name)


def register(commands: Commands) -> None:
    parser = command(commands, demo)
    parser.add_argument("-o", "--output", type=Path, default=Path("demo"), help="a folder")

    parser = command(commands, analyze)
    add_hits(parser)
    parser.add_argument(
        "--candidates", nargs="+", metavar="NAME", help="materials to choose from, as in Fe,Pb,U"
    )
    add_background(parser)
    add_poses(parser)
    parser.add_argument("--hours", type=float, help="how long the scan took, for the report")
    add_watch(parser)
    add_scheduler(parser)
    add_output(parser, "a folder for image.nc, results.json, found.toml and report.html")

    parser = command(commands, tracks)
    add_hits(parser)
    add_output(parser, "a .parquet, .csv or .csv.gz file")

    parser = command(commands, calibrate)
    add_hits(parser)
    parser.add_argument(
        "--object", metavar="NAME", help="an object to trust besides the known ones"
    )
    add_output(parser, "the calibrated scene, a .toml file")
