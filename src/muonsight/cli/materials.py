"""The commands that name materials."""

from muonsight.cli.arguments import Commands


def register(commands: Commands) -> None:
    pass
