"""`roust job dispatch` and `periodic force`, which make a child of a job."""

from typing import BinaryIO

import click

from roust import Client
from roust_cli.follow.jobs import check_may_wait, follow_job, report
from roust_cli.json_output import print_json
from roust_cli.namespaces import namespace_option
from roust_cli.parsing import Command, Group, assignments, at_most_one, detach_option
from roust_cli.terminal import say
from roust_protocol.model.job import MAX_PAYLOAD_BYTES, JobKey
from roust_protocol.model.receipts import Outcome

_wait_option = click.option("--wait", is_flag=True, help="Follow it to its end, and exit with its exit code.")
_json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print its id in JSON, and return at once."
)


@click.command(cls=Command)
@click.argument("job")
@click.argument("payload", type=click.File("rb"), required=False)
@click.option("--meta", multiple=True, metavar="NAME=VALUE", help="A value for one of the job's meta keys.")
@click.option("--idempotency-token", default="", help="While a child with this token exists, make no other.")
@click.option(
    "--id-prefix-template", "--id-prefix", "id_prefix", default="", help="Goes into the child's id."
)
@click.option("--priority", type=click.IntRange(1, 100), help="In place of the job's.")
@namespace_option
@detach_option
@_wait_option
@_json_option
async def dispatch(
    job: str,
    payload: BinaryIO | None,
    meta: tuple[str, ...],
    idempotency_token: str,
    id_prefix: str,
    priority: int | None,
    namespace: str,
    detach: bool,
    wait: bool,
    as_json: bool,
) -> int:
    """Run a parameterized job once. PAYLOAD is a file, or - for standard input.

    The run is a job of its own, which is followed as by `run`.

    $ roust job dispatch --meta size=large resize - < photo.json
    $ echo hello | roust job dispatch --wait greet -
    """
    at_most_one(detach=detach, wait=wait)
    at_most_one(json=as_json, wait=wait)
    values, data = assignments("--meta", meta), _read(payload) if payload else b""
    async with Client.connect(namespace=namespace) as client:
        if wait:
            await check_may_wait(client)
        outcome = await client.dispatch_job(
            job,
            data,
            meta=values,
            idempotency_token=idempotency_token,
            id_prefix=id_prefix,
            priority=priority,
        )
        return await _see_off(client, outcome, "Dispatched", detach, wait, as_json)


@click.group(cls=Group)
def periodic() -> None:
    """Launch periodic jobs by hand."""


@periodic.command()
@click.argument("job")
@namespace_option
@detach_option
@_wait_option
@_json_option
async def force(job: str, namespace: str, detach: bool, wait: bool, as_json: bool) -> int:
    """Launch a periodic job now, even if it prohibits overlap. Its schedule stays as it is.

    $ roust job periodic force --wait backup
    """
    at_most_one(detach=detach, wait=wait)
    at_most_one(json=as_json, wait=wait)
    async with Client.connect(namespace=namespace) as client:
        if wait:
            await check_may_wait(client)
        return await _see_off(client, await client.force_launch(job), "Launched", detach, wait, as_json)


def _read(payload: BinaryIO) -> bytes:
    if len(data := payload.read(MAX_PAYLOAD_BYTES + 1)) > MAX_PAYLOAD_BYTES:
        cure = "store it elsewhere, and pass its address"
        raise click.UsageError(f"the payload is over the limit of {MAX_PAYLOAD_BYTES} bytes; {cure}")
    return data


async def _see_off(
    client: Client, outcome: Outcome, verb: str, detach: bool, wait: bool, as_json: bool
) -> int:
    for warning in outcome.warnings:
        say(f"Warning: {warning}.", err=True)
    if as_json:
        print_json(outcome)
        return 0
    child = JobKey(client.namespace, outcome.subject)
    if outcome.unchanged:
        say(f'Job "{child}" was already dispatched with this token.')
    else:
        report(child, outcome, f'{verb} job "{child}"')
    return 0 if detach else await follow_job(client, outcome, "finished" if wait else "started")


COMMANDS = (dispatch, periodic)
