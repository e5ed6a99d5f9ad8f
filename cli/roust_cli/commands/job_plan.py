"""`roust job plan`"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from shlex import join
from typing import Any

import click

from roust import Client
from roust_cli.job_files import GivenFile, takes_job_file
from roust_cli.json_output import print_json
from roust_cli.namespaces import is_namespace_given
from roust_cli.parsing import Command, json_option, number
from roust_cli.status.plans import show_plan
from roust_cli.terminal import complain
from roust_protocol.errors import RoustError

FAILED = 255


class _Plan(Command):
    """As in Nomad, 1 means that allocs would change, so an error needs another exit code."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params = [param for param in self.params if param.name != "json"]  # here it is for the output

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failing(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failing(ctx):
            return super().invoke(ctx)


@contextmanager
def _failing(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except (click.exceptions.Exit, click.Abort):
        raise
    except Exception as error:
        with suppress(OSError):  # the complaint may have nowhere to go either
            complain(_wording(error))
        ctx.exit(FAILED)


def _wording(error: Exception) -> str:
    if isinstance(error, click.UsageError):
        return error.format_message()
    if isinstance(error, RoustError | OSError):
        return str(error)
    from traceback import format_exc

    return format_exc().rstrip()


@click.command(cls=_Plan)
@takes_job_file
@click.option("--diff/--no-diff", "with_diff", default=True, help="Show the fields that would change.")
@click.option("--all", "--verbose", "everything", is_flag=True, help="List up to 1,000 allocs, not 10.")
@click.option("--check-index", type=number, metavar="INDEX", help="Fail unless the job has this index.")
@click.option("--preserve-counts", is_flag=True, help="Groups that the job already has keep their counts.")
@json_option
async def plan(
    given: GivenFile,
    with_diff: bool,
    everything: bool,
    check_index: int | None,
    preserve_counts: bool,
    as_json: bool,
) -> int:
    """Show what `job run` would do. It runs the real scheduler, and changes nothing.

    Exits with 0 if no alloc would be started or stopped, with 1 if some would, and with 255 on an error.

    $ roust job plan web.nomad.hcl
    $ roust job plan --json --var port=8080 web.nomad.hcl
    """
    file = given.read()
    async with Client.connect(namespace=file.job.namespace) as client:
        found = await client.plan(file, check_index=check_index, preserve_counts=preserve_counts)
    if as_json:
        print_json(found, changes_allocs=found.changes_allocs, next_launch=found.next_launch)
    else:
        command = _run_command(given, found.check_index, preserve_counts)
        show_plan(found, command, with_diff=with_diff, everything=everything)
    return int(found.changes_allocs)


def _run_command(given: GivenFile, check_index: int, preserve_counts: bool) -> str:
    words = ["roust", "job", "run", "--check-index", str(check_index)]
    words += ["--namespace", given.namespace] * is_namespace_given() + ["--preserve-counts"] * preserve_counts
    words += (word for path in given.variable_files for word in ("--var-file", str(path)))
    words += (word for name, value in given.variables.items() for word in ("--var", f"{name}={value}"))
    return join([*words, str(given.path)])


COMMANDS = (plan,)
