"""The commands that plan a measurement and reproduce the papers."""

from muonsight.cli.arguments import Commands


def register(commands: Commands) -> None:
    pass
