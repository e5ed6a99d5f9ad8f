"""The entry point. Commands are imported lazily, so that each pays only for what it uses."""

import sys
from importlib import import_module

import click

from roust_protocol.errors import RoustError

COMMANDS = ("dev",)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"roust_cli.commands.{cmd_name}").command
        return command


@click.group(cls=_LazyGroup)
def roust() -> None:
    """Keep services running while machines fail, drain and get reconfigured."""


def main() -> None:
    try:
        roust(prog_name="roust")
    except RoustError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
