"""The commands that look inside the volume."""

from argparse import Namespace
from pathlib import Path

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


def image(options: Namespace) -> None:
    """Make a 3D image of the volume, and a PNG of slices beside it."""
    from muonsight.workflows.imaging import picture_path

    muonsight.image(
        options.hits,
        options.scene,
        method=options.method,
        background=options.background,
        poses=options.poses,
        max_angle=options.max_angle,
        smoothing=options.smoothing,
        threshold=options.threshold,
        output=options.output,
        client=options.scheduler,
    )
    print(f"Image:   {options.output}\nPicture: {picture_path(options.output)}")


def export(options: Namespace) -> None:
    """Convert an image for ParaView (.vti), 3D Slicer (.nrrd) or ImageJ (.tif)."""
    muonsight.export(options.image, options.output)
    print(options.output)


def paths(options: Namespace) -> None:
    """Estimate where each muon was at chosen heights, and how well that is known."""
    muonsight.paths(
        options.hits, options.scene, options.z, matter=options.matter, output=options.output
    )
    print(options.output)


def register(commands: Commands) -> None:
    parser = command(commands, image)
    add_hits(parser)
    parser.add_argument(
        "--method",
        default="map",
        help="map (the default), mlsd, mutea, poca, asr, bca or absorption",
    )
    add_background(parser)
    add_poses(parser)
    parser.add_argument("--max-angle", type=float, help="the large-angle filter, in radians")
    parser.add_argument("--smoothing", type=float, help="a Gaussian's sigma, in voxels")
    parser.add_argument("--threshold", type=float, help="zero what is below this share of the peak")
    add_scheduler(parser)
    add_output(parser, "a .nc file; or .vti, .nrrd or .tif")

    parser = command(commands, export)
    parser.add_argument("image", type=Path, help="a .nc file")
    add_output(parser, "a .vti, .nrrd or .tif file")

    parser = command(commands, paths)
    add_hits(parser)
    parser.add_argument(
        "--z", type=float, action="append", required=True, help="a height in mm; may be repeated"
    )
    parser.add_argument(
        "--matter",
        default="image",
        help="what paths cross besides known objects: image (the default), uniform or known",
    )
    add_output(parser, "a .parquet, .csv or .csv.gz file")
