"""`roust eval`"""

import click

from roust import Client
from roust_cli.json_output import print_json
from roust_cli.namespaces import namespace_option
from roust_cli.parsing import Group, json_option
from roust_cli.status.evaluations import show_evaluation


@click.group("eval", cls=Group)
def command() -> None:
    """See the scheduler's work on a job."""


@command.command()
@click.argument("evaluation")
@namespace_option
@json_option
async def status(evaluation: str, namespace: str, as_json: bool) -> None:
    """Show why an evaluation began, what it did, and what it waits for."""
    async with Client.connect(namespace=namespace) as client:
        found = await client.evaluation(evaluation)
    (print_json if as_json else show_evaluation)(found)
