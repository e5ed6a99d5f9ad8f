"""`roust version`"""

import click

from roust_cli.parsing import Command, json_option
from roust_protocol import __version__


@click.command("version", cls=Command)
@json_option
def command(as_json: bool) -> None:
    """Print roust's version.

    $ roust version --json
    """
    click.echo(f'{{"version": "{__version__}"}}' if as_json else f"roust {__version__}")
