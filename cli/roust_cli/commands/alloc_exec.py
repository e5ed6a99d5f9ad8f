"""`roust alloc exec`"""

import os
import sys

import click

from roust import Client
from roust_cli import logs
from roust_cli.console import attach, own_terminal
from roust_cli.namespaces import namespace_option
from roust_cli.parsing import Command

_SPELLINGS = {"-i=false": ["--no-stdin"], "-t=false": ["--no-tty"], "-it": ["-i", "-t"], "-ti": ["-i", "-t"]}


class _EndingInACommand(Command):
    """What follows ALLOC is the command's own, however much it looks like our flags."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with_values = {
            name.lstrip("-")
            for param in self.params
            if isinstance(param, click.Option) and not param.is_flag
            for name in param.opts
        }
        ours, rest = [], list(args)
        while rest and rest[0].startswith("-") and (flag := rest.pop(0)) != "--":
            ours += _SPELLINGS.get(flag, [flag])
            if flag.lstrip("-") in with_values and rest:
                ours.append(rest.pop(0))
        if rest[1:2] == ["--"]:
            del rest[1]
        return super().parse_args(ctx, [*ours, "--", *rest] if rest else ours)


def _escape(text: str) -> bytes:
    if text != "none" and not (len(text) == 1 and text.isascii()):
        raise ValueError('give one ASCII character, or "none"')
    return b"" if text == "none" else text.encode()


@click.command("exec", cls=_EndingInACommand)
@click.argument("alloc")
@click.argument("command", nargs=-1, required=True)
@click.option("--task", default="", metavar="TASK", help="An alloc's only task need not be named.")
@logs.job_option
@logs.group_option
@click.option("-i", "--stdin/--no-stdin", default=True, help="Pass on standard input.  [default: yes]")
@click.option("-t", "--tty/--no-tty", default=None, help="Give it a terminal.  [default: if we are on one]")
@click.option(
    "-e",
    "--escape",
    type=_escape,
    default="~",
    show_default=True,
    metavar="CHAR",
    help='At the start of a line, this and "." end the session. "none" turns that off.',
)
@namespace_option
async def exec_in_task(
    alloc: str,
    command: tuple[str, ...],
    task: str,
    job: bool,
    group: str | None,
    stdin: bool,
    tty: bool | None,
    escape: bytes,
    namespace: str,
) -> int:
    """Run a command in a running task, and exit as it does.

    It gets the task's environment and folder. Flags go before ALLOC.

    $ roust alloc exec 'web[0]' sh
    $ roust alloc exec --job web tar -cz local > local.tgz
    """
    stdin = stdin and sys.stdin is not None  # if it is closed, descriptor 0 will be one of our own
    if tty and not stdin:
        raise click.UsageError("a terminal needs standard input; drop -t or -i=false")
    if tty is None:
        tty = stdin and os.isatty(0) and os.isatty(1)
    async with Client.connect(namespace=namespace) as client:
        alloc = await logs.chosen_alloc(client, alloc, job, group)
        async with client.open_exec(
            alloc, command, task=task, terminal=own_terminal() if tty else None
        ) as session:
            return await attach(session, stdin=stdin, raw=tty and os.isatty(0), escape=escape)


COMMANDS = (exec_in_task,)
