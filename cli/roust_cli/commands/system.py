"""`roust system`"""

import click

from roust import Client
from roust_cli.parsing import Group
from roust_cli.terminal import say


@click.group("system", cls=Group)
def command() -> None:
    """Collect the cluster's garbage."""


@command.command()
async def gc() -> None:
    """Forget at once all that has finished.

    That is dead jobs, ended allocs and evaluations with their logs, and nodes that are down.

    $ roust system gc
    """
    async with Client.connect() as client:
        await client.collect_garbage()
    say("Collected all that had finished.")
