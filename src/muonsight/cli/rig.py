"""The commands that examine the rig."""

from muonsight.cli.arguments import Commands


def register(commands: Commands) -> None:
    pass
