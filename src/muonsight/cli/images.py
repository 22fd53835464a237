"""The commands that look inside the volume."""

from argparse import Namespace
from pathlib import Path

import muonsight
from muonsight.cli.arguments import Commands, add_hits, add_output, command


def image(options: Namespace) -> None:
    """Make a 3D image of the volume, and a PNG of slices beside it."""
    from muonsight.workflows.imaging import picture_path

    muonsight.image(
        options.hits,
        options.scene,
        method=options.method,
        background=options.background,
        max_angle=options.max_angle,
        smoothing=options.smoothing,
        threshold=options.threshold,
        output=options.output,
    )
    print(f"Image:   {options.output}\nPicture: {picture_path(options.output)}")


def register(commands: Commands) -> None:
    parser = command(commands, image)
    add_hits(parser)
    parser.add_argument("--method", default="mutea", help="mutea or poca")
    parser.add_argument(
        "--background", type=Path, action="append", metavar="HITS", help="an empty run of the rig"
    )
    parser.add_argument("--max-angle", type=float, help="the large-angle filter, in radians")
    parser.add_argument("--smoothing", type=float, help="a Gaussian's sigma, in voxels")
    parser.add_argument("--threshold", type=float, help="zero what is below this share of the peak")
    add_output(parser, "a .nc file")
