"""`roust eval`"""

from typing import get_args

import click

from roust import Client
from roust_cli.json_output import print_json
from roust_cli.namespaces import namespace_option, namespaces_option
from roust_cli.parsing import Group, json_option
from roust_cli.status.evaluations import MOST_LISTED, show_evaluation, show_evaluations
from roust_protocol.model.records import EvaluationStatus


@click.group("eval", cls=Group)
def command() -> None:
    """See the scheduler's work on a job."""


@command.command("list")
@click.option("--job", default="", metavar="JOB", help="Only this job's.")
@click.option("--status", type=click.Choice(get_args(EvaluationStatus)), help="Only those with this status.")
@click.option("--all", "everything", is_flag=True, help=f"More than the newest {MOST_LISTED}.")
@namespaces_option
@json_option
async def list_(job: str, status: str | None, everything: bool, namespace: str, as_json: bool) -> None:
    """List evaluations, newest first.

    $ roust eval list --job web
    $ roust eval list --status blocked --namespace '*'
    """
    limit = None if everything or as_json or status else MOST_LISTED + 1
    async with Client.connect(namespace=namespace) as client:
        found = await client.evaluations(job=job, limit=limit)
    found = [evaluation for evaluation in found if status in (None, evaluation.status)]
    return print_json(found) if as_json else show_evaluations(found, everything)


@command.command()
@click.argument("evaluation")
@namespace_option
@json_option
async def status(evaluation: str, namespace: str, as_json: bool) -> None:
    """Show why an evaluation began, what it did, and what it waits for.

    $ roust eval status 95bce682
    """
    async with Client.connect(namespace=namespace) as client:
        found = await client.evaluation(evaluation)
    (print_json if as_json else show_evaluation)(found)
