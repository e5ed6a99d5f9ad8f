"""`roust job inspect` and `history`, which read a job's versions."""

from itertools import pairwise
from shlex import quote

import click

from roust import Client
from roust_cli.json_output import extended, print_json
from roust_cli.namespaces import namespace_option
from roust_cli.parsing import Command, at_most_one, json_option, number
from roust_cli.status.versions import show_changes, show_versions
from roust_cli.terminal import say, write_text
from roust_gateway.shapes.jobs import whole_job
from roust_protocol.job_diff import diff_jobs
from roust_protocol.model.records import JobSource


@click.command(cls=Command)
@click.argument("job")
@click.option("--version", type=number, metavar="N", help="By default the current one.")
@click.option("--hcl", is_flag=True, help="Print the file that it was run from.")
@click.option("--with-vars", is_flag=True, help="With --hcl: print its variables too, on standard error.")
@namespace_option
@json_option
async def inspect(
    job: str, version: int | None, hcl: bool, with_vars: bool, namespace: str, as_json: bool
) -> None:
    """Print a job as Nomad's JSON, which `job run` takes back.

    $ roust job inspect web > web.json
    $ roust job inspect --version 2 --hcl web
    """
    at_most_one(hcl=hcl, json=as_json)
    if with_vars and not hcl:
        raise click.UsageError("--with-vars goes with --hcl")
    async with Client.connect(namespace=namespace) as client:
        if hcl:
            return _print_source(await client.job_source(job, version), with_vars)
        detail = await client.job_detail(job, version)
    spec = whole_job(detail.view, detail.version)
    return print_json(spec if as_json else {"Job": spec})


@click.command(cls=Command)
@click.argument("job")
@click.option("-p", "--diff", "with_diffs", is_flag=True, help="Show what each version changed.")
@click.option("--version", type=number, metavar="N", help="Only this one.")
@click.option("--diff-version", type=number, metavar="N", help="Show how each differs from this one.")
@namespace_option
@json_option
async def history(
    job: str, with_diffs: bool, version: int | None, diff_version: int | None, namespace: str, as_json: bool
) -> None:
    """List a job's versions, newest first.

    $ roust job history web
    $ roust job history -p --version 3 web
    """
    async with Client.connect(namespace=namespace) as client:
        kept = sorted(await client.job_versions(job), key=lambda found: -found.version)
        shown = kept if version is None else [(await client.job_detail(job, version)).version]
        if diff_version is None:
            pairs = [
                (new, old) for new, old in pairwise(kept) if with_diffs and version in (None, new.version)
            ]
        else:
            base = (await client.job_detail(job, diff_version)).version
            pairs = [(new, base) for new in shown]
    diffs = {new.version: (old.version, diff_jobs(old.spec, new.spec)) for new, old in pairs}
    if as_json:
        print_json([extended(v, diff=diffs[v.version][1] if v.version in diffs else None) for v in shown])
    elif with_diffs or diffs:
        show_changes(shown, diffs)
    else:
        show_versions(shown)


def _print_source(source: JobSource, with_vars: bool) -> None:
    write_text(source.text)
    if with_vars:
        flags = (f"--var {quote(f'{name}={value}')}" for name, value in source.variable_flags.items())
        say(*flags, *source.variables.splitlines(), err=True)


COMMANDS = (inspect, history)
