"""`roust job init`, `validate` and `run`, which work on a job's file."""

from pathlib import Path
from shlex import quote

import click

from roust import Client
from roust_cli.follow.jobs import check_may_wait, follow_job, may_read_jobs, report
from roust_cli.job_files import GivenFile, takes_job_file, write_example
from roust_cli.json_output import print_json
from roust_cli.namespaces import namespace_flag
from roust_cli.parsing import Command, at_most_one, detach_option, number
from roust_cli.terminal import say


@click.command(cls=Command)
@click.argument("file", type=Path, default="example.nomad.hcl")
def init(file: Path) -> None:
    """Write an example job file.

    $ roust job init
    """
    write_example(file)
    say(f"Wrote {file}; `roust job run {quote(str(file))}` runs it.")


@click.command(cls=Command)
@takes_job_file
def validate(given: GivenFile) -> None:
    """Check a job file. It needs no cluster.

    $ roust job validate --var-file prod.hcl web.nomad.hcl
    """
    say(f'Job "{given.read().job.key}" is valid.')


@click.command(cls=Command)
@takes_job_file
@detach_option
@click.option("--wait", is_flag=True, help="Follow a batch job to its end, and exit with its exit code.")
@click.option("--output", is_flag=True, help="Only print the job as Nomad's JSON. It needs no cluster.")
@click.option(
    "--check-index",
    type=number,
    metavar="INDEX",
    help="Only if the job still has this index; 0, if it is new.",
)
@click.option("--preserve-counts", is_flag=True, help="Groups that the job already has keep their counts.")
async def run(
    given: GivenFile, detach: bool, wait: bool, output: bool, check_index: int | None, preserve_counts: bool
) -> int:
    """Run or update a job. FILE is HCL or Nomad's JSON, or - for standard input.

    Follows a service or system job until it is healthy, and a batch job until it is placed. Exits with 1 if
    allocs fail, and with 2 if there is no room for them. A periodic or parameterized job is only stored.

    $ roust job run --var port=8080 web.nomad.hcl
    $ roust job run --wait report.nomad.hcl
    $ roust job run --output web.nomad.hcl > web.json
    """
    at_most_one(detach=detach, wait=wait)
    at_most_one(output=output, wait=wait)
    if output:
        print_json(given.as_nomad_json())
        return 0
    file = given.read()
    job = file.job
    if wait and not job.is_batch:
        raise click.UsageError(f'--wait is for batch jobs, and "{job.id}" is a {job.type}, which never ends')
    if wait and job.is_parent:
        launch = "dispatch" if job.takes_dispatches else "periodic force"
        raise click.UsageError(f'"{job.id}" only launches other jobs; use --wait with `roust job {launch}`')
    async with Client.connect(namespace=job.namespace) as client:
        if wait:
            await check_may_wait(client)
        outcome = await client.run_job(file, check_index=check_index, preserve_counts=preserve_counts)
        report(job.key, outcome, f'Submitted version {outcome.version} of job "{job.key}"')
        if outcome.unchanged and job.is_batch and await _has_finished(client, job.id):
            stop = f"roust job stop{namespace_flag(job.namespace)} {quote(job.id)}"
            say(f"It has already finished. To run it again, first `{stop}`.")
            detach = not wait
        return 0 if detach else await follow_job(client, outcome, "finished" if wait else "started")


async def _has_finished(client: Client, job: str) -> bool:
    return await may_read_jobs(client) and (await client.job(job)).status == "dead"


COMMANDS = (init, validate, run)
