"""`roust alloc`"""

import asyncio
from contextlib import suppress
from functools import partial

import click

from roust import Client
from roust_cli.follow.allocs import follow_delivery, follow_replacement
from roust_cli.json_output import print_json
from roust_cli.logs import (
    bytes_option,
    chosen_alloc,
    copy,
    group_option,
    job_option,
    lines_option,
    lines_wanted,
    tail_option,
)
from roust_cli.namespaces import namespace_option
from roust_cli.parsing import Group, at_most_one, detach_option, json_option
from roust_cli.status.allocs import show_alloc
from roust_cli.tables import table
from roust_cli.terminal import say
from roust_cli.wording import short, size
from roust_protocol.errors import NotFound
from roust_protocol.model.job import Group as TaskGroup
from roust_protocol.model.records import Alloc
from roust_protocol.model.signals import signal_named
from roust_protocol.node_requests import ReadLog, Stream

_task_argument = click.argument("task", default="")
_task_option = click.option("--task", "named_task", metavar="TASK", help="The same as the argument.")


@click.group("alloc", cls=Group, more=("alloc_exec", "alloc_fs"))
def command() -> None:
    """Inspect, enter, stop, restart and signal allocs.

    ALLOC is an id, the start of one, JOB[INDEX] or JOB.GROUP[INDEX].
    """


@command.command()
@click.argument("alloc")
@click.option("--stats", is_flag=True, help="Also measure what its tasks use.")
@namespace_option
@json_option
async def status(alloc: str, stats: bool, namespace: str, as_json: bool) -> None:
    """Show where an alloc is, why, and what its tasks did.

    $ roust alloc status 'web[0]'
    $ roust alloc status --stats --json 4f2a
    """
    async with Client.connect(namespace=namespace) as client:
        found = await client.alloc(alloc)
        usage = await client.alloc_usage(found.id) if stats else None
        group = None if as_json else await _group_of(client, found)
    if as_json:
        print_json(found, **({"usage": usage} if usage else {}))
        return
    show_alloc(found, group)
    if usage:
        rows = (
            (name, f"{task.mhz:.0f} MHz", size(task.memory_bytes), task.processes)
            for name, task in usage.tasks.items()
        )
        click.echo(
            "\n" + (table(("Task", "CPU", "Memory", "Processes"), rows, "In use") or "No task is running.")
        )


@command.command()
@click.argument("alloc")
@_task_argument
@_task_option
@job_option
@group_option
@click.option("-f", "--follow", is_flag=True, help="Go on until the task ends, with both streams by default.")
@click.option("--stdout", is_flag=True, help="Only the task's standard output.")
@click.option("--stderr", is_flag=True, help="Only the task's standard error.")
@tail_option
@lines_option
@bytes_option
@namespace_option
async def logs(
    alloc: str,
    task: str,
    named_task: str | None,
    job: bool,
    group: str | None,
    follow: bool,
    stdout: bool,
    stderr: bool,
    tail: bool,
    lines: int | None,
    last_bytes: int | None,
    namespace: str,
) -> None:
    """Print a task's output. An alloc's only task need not be named.

    $ roust alloc logs -f 'web[0]'
    $ roust alloc logs --job --stderr -n 50 web
    """
    at_most_one(stdout=stdout, stderr=stderr)
    lines = lines_wanted(tail, lines, last_bytes)
    sinks: dict[Stream, Stream] = {"stderr" if stderr else "stdout": "stdout"}  # by the task's stream
    if follow and not (stdout or stderr):
        sinks["stderr"] = "stderr"
    async with Client.connect(namespace=namespace) as client:
        found = await chosen_alloc(client, alloc, job, group)
        read = partial(ReadLog, client.namespace, found, named_task or task, offset=-(last_bytes or 0))
        await asyncio.gather(
            *(copy(client, read(stream), sink, lines=lines, follow=follow) for stream, sink in sinks.items())
        )


@command.command()
@click.argument("alloc")
@namespace_option
@detach_option
async def stop(alloc: str, namespace: str, detach: bool) -> int:
    """Stop an alloc and replace it, on another node if one has room.

    $ roust alloc stop 'web[0]'
    """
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
    """Restart an alloc's tasks, or one of them, where they are.

    $ roust alloc restart 'web[0]'
    """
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
    """Send a signal to an alloc's tasks, or to one of them.

    $ roust alloc signal -s HUP 'web[0]'
    """
    async with Client.connect(namespace=namespace) as client:
        outcome = await client.signal_alloc(alloc, signal, task=named_task or task)
        return await follow_delivery(client, outcome.subject, f"Sent {signal} to")


async def _group_of(client: Client, alloc: Alloc) -> TaskGroup | None:
    with suppress(NotFound):  # its job is purged
        return (await client.job_detail(alloc.job.id, alloc.version)).version.spec.group(alloc.group)
    return None
