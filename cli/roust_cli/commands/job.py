"""`roust job`"""

import asyncio
from pathlib import Path
from shlex import quote

import click

from roust import Client
from roust_cli.follow.jobs import follow_job
from roust_cli.job_files import job_file_options, read_job_file, write_example
from roust_cli.json_output import print_json
from roust_cli.namespaces import namespace_flag, namespace_option, namespaces_option, one_namespace
from roust_cli.parsing import Group, at_most_one, detach_option, json_option, yes_option
from roust_cli.status.jobs import show_job, show_jobs
from roust_cli.terminal import confirm, say
from roust_cli.wording import short
from roust_protocol.errors import Denied
from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Outcome


@click.group("job", cls=Group)
def command() -> None:
    """Run, inspect, scale and stop jobs."""


@command.command()
@click.argument("file", type=Path, default="example.nomad.hcl")
def init(file: Path) -> None:
    """Write an example job file."""
    write_example(file)
    say(f"Wrote {file}; `roust job run {quote(str(file))}` runs it.")


@command.command()
@job_file_options
def validate(file: Path, var: tuple[str, ...], var_file: tuple[Path, ...], namespace: str) -> None:
    """Check a job file. It needs no cluster."""
    say(f'Job "{read_job_file(file, var, var_file, namespace).key}" is valid.')


@command.command()
@job_file_options
@detach_option
@click.option("--wait", is_flag=True, help="Follow a batch job to its end, and exit with its exit code.")
async def run(
    file: Path, var: tuple[str, ...], var_file: tuple[Path, ...], namespace: str, detach: bool, wait: bool
) -> int:
    """Run or update a job. FILE may be - for standard input.

    Follows a service until it is healthy, and a batch job until it is placed. Exits with 1 if allocs fail,
    and with 2 if there is no room for them.
    """
    at_most_one(detach=detach, wait=wait)
    job = read_job_file(file, var, var_file, namespace)
    if wait and job.type != "batch":
        raise click.UsageError(f'--wait is for batch jobs, and "{job.id}" is a {job.type}, which never ends')
    async with Client.connect(namespace=job.namespace) as client:
        if wait and not await _may_read_jobs(client):
            raise Denied(
                f'--wait needs a token with read-job in namespace "{job.namespace}"; nothing was run'
            )
        outcome = await client.run_job(job)
        _report(job.key, outcome, f'Submitted version {outcome.version} of job "{job.key}"')
        if outcome.unchanged and job.type == "batch" and await _has_finished(client, job.id):
            stop = f"roust job stop{namespace_flag(job.namespace)} {quote(job.id)}"
            say(f"It has already finished. To run it again, first `{stop}`.")
            detach = not wait
        return 0 if detach else await follow_job(client, outcome, "finished" if wait else "started")


@command.command()
@click.argument("job", required=False)
@click.option("--all", "everything", is_flag=True, help="List every alloc and evaluation.")
@namespaces_option
@json_option
async def status(job: str | None, everything: bool, namespace: str, as_json: bool) -> None:
    """List the jobs, or show one."""
    async with Client.connect(namespace=namespace if job is None else one_namespace(namespace)) as client:
        if job is None:
            jobs = await client.jobs()
            return print_json(jobs) if as_json else show_jobs(jobs, namespace)
        view, allocs, evaluations = await asyncio.gather(
            client.job(job), client.job_allocs(job), client.job_evaluations(job)
        )
    if as_json:
        return print_json(view, allocations=allocs, evaluations=evaluations)
    return show_job(view, allocs, evaluations, everything)


@command.command()
@click.argument("job")
@click.argument("group", nargs=-1, metavar="[GROUP]")
@click.argument("count", type=click.IntRange(0, 2**31))
@namespace_option
@detach_option
async def scale(job: str, group: tuple[str, ...], count: int, namespace: str, detach: bool) -> int:
    """Change a group's count. A job's only group need not be named."""
    if len(group) > 1:
        raise click.UsageError("scale one group at a time: roust job scale JOB [GROUP] COUNT")
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.scale_job(job, count, group="".join(group))
        key = JobKey(namespace, job)
        _report(
            key, outcome, f'Scaling "{".".join((str(key), *group))}" to {count}, as version {outcome.version}'
        )
        return 0 if detach else await follow_job(client, outcome, "started")


@command.command()
@click.argument("job")
@click.option("--purge", is_flag=True, help="Also forget the job, its history and its logs, at once.")
@namespace_option
@detach_option
@yes_option
async def stop(job: str, purge: bool, namespace: str, detach: bool, yes: bool) -> int:
    """Stop a job, and follow it until its tasks have exited."""
    key = JobKey(namespace, job)
    if purge and not yes:
        confirm(f'Stop job "{key}" and forget its history and logs?')
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.stop_job(job, purge=purge)
        if purge:
            say(f'Purged job "{key}". Any tasks that it had are being stopped.')
            return 0
        _report(key, outcome, f'Stopping job "{key}"')
        return 0 if detach else await follow_job(client, outcome, "stopped")


async def _may_read_jobs(client: Client) -> bool:
    return (await client.own_token()).rights.allow("read-job", client.namespace)


async def _has_finished(client: Client, job: str) -> bool:
    return await _may_read_jobs(client) and (await client.job(job)).status == "dead"


def _report(job: JobKey, outcome: Outcome, change: str) -> None:
    if outcome.unchanged:
        change = f'Nothing changed: job "{job}" stays at version {outcome.version}'
    say(f"{change} (evaluation {short(outcome.evaluation)})." if outcome.evaluation else f"{change}.")
