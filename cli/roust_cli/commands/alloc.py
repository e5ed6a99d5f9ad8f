"""`roust alloc`"""

import asyncio
import sys

import click

from roust import Client
from roust_cli.follow.allocs import follow_delivery, follow_replacement
from roust_cli.json_output import print_json
from roust_cli.logs import Stream, alloc_of_job, copy_log, pinned
from roust_cli.namespaces import namespace_option
from roust_cli.parsing import Group, at_most_one, detach_option, json_option
from roust_cli.status.allocs import show_alloc
from roust_cli.terminal import say
from roust_cli.wording import short
from roust_protocol.model.signals import signal_named

_TAIL_LINES = 10

_task_argument = click.argument("task", default="")
_task_option = click.option("--task", "named_task", metavar="TASK", help="The same as the argument.")


@click.group("alloc", cls=Group)
def command() -> None:
    """Inspect, stop, restart and signal allocs.

    ALLOC is an id, the start of one, JOB[INDEX] or JOB.GROUP[INDEX].
    """


@command.command()
@click.argument("alloc")
@namespace_option
@json_option
async def status(alloc: str, namespace: str, as_json: bool) -> None:
    """Show where an alloc is, why, and what its tasks did."""
    async with Client.connect(namespace=namespace) as client:
        found = await client.alloc(alloc)
    (print_json if as_json else show_alloc)(found)


@command.command()
@click.argument("alloc")
@_task_argument
@_task_option
@click.option("--job", is_flag=True, help="ALLOC names a job: use one of its allocs.")
@click.option("-f", "--follow", is_flag=True, help="Go on until the task ends, with both streams by default.")
@click.option("--stdout", is_flag=True, help="Only the task's standard output.")
@click.option("--stderr", is_flag=True, help="Only the task's standard error.")
@click.option("--tail", is_flag=True, help=f"Only the last {_TAIL_LINES} lines.")
@click.option(
    "-n", "lines", type=click.IntRange(1, 2**31), metavar="LINES", help="Only this many last lines."
)
@namespace_option
async def logs(
    alloc: str,
    task: str,
    named_task: str | None,
    job: bool,
    follow: bool,
    stdout: bool,
    stderr: bool,
    tail: bool,
    lines: int | None,
    namespace: str,
) -> None:
    """Print a task's output. An alloc's only task need not be named."""
    at_most_one(stdout=stdout, stderr=stderr)
    lines = lines or (_TAIL_LINES if tail else None)
    chosen: Stream = "stderr" if stderr else "stdout"
    sinks = {chosen: sys.stdout.buffer}
    if follow and not (stdout or stderr):
        sinks["stderr"] = sys.stderr.buffer
    async with Client.connect(namespace=namespace) as client:
        found = await (alloc_of_job if job else pinned)(client, alloc)
        await asyncio.gather(
            *(
                copy_log(client, found, named_task or task, stream, sink, lines=lines, follow=follow)
                for stream, sink in sinks.items()
            )
        )


@command.command()
@click.argument("alloc")
@namespace_option
@detach_option
async def stop(alloc: str, namespace: str, detach: bool) -> int:
    """Stop an alloc and replace it, on another node if one has room."""
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.stop_alloc(alloc)
        say(f"Stopping alloc {short(outcome.subject)} (evaluation {short(outcome.evaluation)}).")
        return 0 if detach else await follow_replacement(client, outcome.subject)


@command.command()
@click.argument("alloc")
@_task_argument
@_task_option
@namespace_option
async def restart(alloc: str, task: str, named_task: str | None, namespace: str) -> int:
    """Restart an alloc's tasks, or one of them, where they are."""
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.restart_alloc(alloc, task=named_task or task)
        return await follow_delivery(client, outcome.subject, "Restarting")


@command.command()
@click.argument("alloc")
@_task_argument
@_task_option
@click.option(
    "-s",
    "--signal",
    type=lambda name: signal_named(name).name,
    default="SIGKILL",
    show_default=True,
    metavar="SIGNAL",
    help="Such as SIGHUP or hup.",
)
@namespace_option
async def signal(alloc: str, task: str, named_task: str | None, signal: str, namespace: str) -> int:
    """Send a signal to an alloc's tasks, or to one of them."""
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.signal_alloc(alloc, signal, task=named_task or task)
        return await follow_delivery(client, outcome.subject, f"Sent {signal} to")
