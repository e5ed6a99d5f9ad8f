"""`roust job`"""

import asyncio

import click

from roust import Client
from roust_cli.json_output import print_json
from roust_cli.namespaces import namespaces_option, one_namespace
from roust_cli.parsing import Group, json_option
from roust_cli.status.jobs import show_job, show_jobs, show_parent
from roust_protocol.model.rights import EVERY_NAMESPACE

_MOST_CHILDREN = 10


@click.group(
    "job", cls=Group, more=("job_changes", "job_submission", "job_versions", "job_plan", "job_launches")
)
def command() -> None:
    """Plan, run, dispatch, inspect, scale, revert and stop jobs."""


@command.command()
@click.argument("job", required=False)
@click.option(
    "--all", "--verbose", "everything", is_flag=True, help="List every alloc, evaluation and child."
)
@namespaces_option
@json_option
async def status(job: str | None, everything: bool, namespace: str, as_json: bool) -> None:
    """List the jobs, or show one.

    $ roust job status
    $ roust job status --json web
    """
    async with Client.connect(namespace=namespace if job is None else one_namespace(namespace)) as client:
        if job is None:
            jobs = await client.jobs()
            if not jobs and namespace != EVERY_NAMESPACE:
                await client.get_namespace(namespace)  # it may be misspelt
            return print_json(jobs) if as_json else show_jobs(jobs, namespace)
        view, allocs, evaluations = await asyncio.gather(
            client.job(job), client.job_allocs(job), client.job_evaluations(job)
        )
        if view.children:
            children = await client.job_children(job, latest=None if everything else _MOST_CHILDREN)
            if as_json:
                return print_json(view, allocations=allocs, evaluations=evaluations, launched=children)
            return show_parent(view, children)
    if as_json:
        return print_json(view, allocations=allocs, evaluations=evaluations)
    return show_job(view, allocs, evaluations, everything)
