"""The command that makes hits."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import muonsight
from muonsight.cli.arguments import Commands, add_output, add_scheduler, command, count


def simulate(options: Namespace) -> None:
    """Simulate the hits that a scene's detector records."""
    exposure = muonsight.simulate(
        options.scene,
        muons=options.muons,
        hours=options.hours,
        seed=options.seed,
        through=options.through,
        pose=options.pose,
        engine=options.engine,
        output=options.output,
        client=options.scheduler,
    )
    print(f"{options.output}: {exposure.muons:,} muons, {exposure.hours:.4g} hours of exposure")


def add_engine(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--engine", default="fast", help="fast (the default), or geant4 from the extra `geant4`"
    )


def register(commands: Commands) -> None:
    parser = command(commands, simulate)
    parser.add_argument("scene", type=Path, help="the scene's TOML file")
    amount = parser.add_mutually_exclusive_group(required=True)
    amount.add_argument("--muons", type=count, help="the number of rows to write")
    amount.add_argument("--hours", type=float, help="real exposure")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--through", metavar="NAME", help="only muons aimed through this object's top and bottom"
    )
    parser.add_argument(
        "--pose",
        metavar="RX,RY,RZ[,DX,DY,DZ]",
        help="turn the contents about the volume's centre by these degrees, then move them in mm",
    )
    add_engine(parser)
    add_scheduler(parser)
    add_output(parser, "a .parquet, .csv or .csv.gz file")
