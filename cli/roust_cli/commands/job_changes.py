"""`roust job scale`, `revert`, `eval` and `stop`, which change a job that the cluster has."""

import click

from roust import Client
from roust_cli.follow.jobs import follow_job, report
from roust_cli.namespaces import namespace_option
from roust_cli.parsing import Command, detach_option, number, yes_option
from roust_cli.terminal import confirm, say
from roust_protocol.model.job import JobKey


@click.command(cls=Command)
@click.argument("job")
@click.argument("group", nargs=-1, metavar="[GROUP]")
@click.argument("count", type=click.IntRange(0, 2**31))
@click.option("--check-index", type=number, metavar="INDEX", help="Only if the job still has this index.")
@namespace_option
@detach_option
async def scale(
    job: str, group: tuple[str, ...], count: int, check_index: int | None, namespace: str, detach: bool
) -> int:
    """Change a group's count. A job's only group need not be named.

    $ roust job scale web 5
    $ roust job scale --detach shop cache 0
    """
    if len(group) > 1:
        raise click.UsageError("scale one group at a time: roust job scale JOB [GROUP] COUNT")
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.scale_job(job, count, group="".join(group), check_index=check_index)
        key = JobKey(namespace, job)
        scaled = ".".join((str(key), *group))
        report(key, outcome, f'Scaling "{scaled}" to {count}, as version {outcome.version}')
        return 0 if detach else await follow_job(client, outcome, "started")


@click.command(cls=Command)
@click.argument("job")
@click.argument("version", type=number)
@namespace_option
@detach_option
async def revert(job: str, version: int, namespace: str, detach: bool) -> int:
    """Run an earlier version again, as a new one. It is followed as by `run`.

    $ roust job revert web 3
    """
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.revert_job(job, version)
        key = JobKey(namespace, job)
        report(key, outcome, f'Reverting job "{key}" to version {version}, as version {outcome.version}')
        return 0 if detach else await follow_job(client, outcome, "started")


@click.command("eval", cls=Command)
@click.argument("job")
@namespace_option
@detach_option
async def evaluate(job: str, namespace: str, detach: bool) -> int:
    """Have the scheduler look at a job again. Exits with 2 if there is no room for it.

    $ roust job eval web
    """
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.evaluate_job(job)
        key = JobKey(namespace, job)
        report(key, outcome, f'Evaluating job "{key}"')
        return 0 if detach else await follow_job(client, outcome, "placed")


@click.command(cls=Command)
@click.argument("job")
@click.option("--purge", is_flag=True, help="Also forget the job, its history and its logs, at once.")
@namespace_option
@detach_option
@yes_option
async def stop(job: str, purge: bool, namespace: str, detach: bool, yes: bool) -> int:
    """Stop a job, and follow it until its tasks have exited.

    $ roust job stop web
    $ roust job stop --purge --yes web
    """
    key = JobKey(namespace, job)
    if purge and not yes:
        confirm(f'Stop job "{key}" and forget its history and logs?')
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.stop_job(job, purge=purge)
        if purge:
            say(f'Purged job "{key}". Any tasks that it had are being stopped.')
            return 0
        report(key, outcome, f'Stopping job "{key}"')
        return 0 if detach else await follow_job(client, outcome, "stopped")


COMMANDS = (scale, revert, evaluate, stop)
