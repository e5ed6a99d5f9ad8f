"""The entry point. Commands are imported lazily, so that each pays only for what it uses."""

import errno
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn, cast

import click

from roust_cli.parsing import Group
from roust_cli.terminal import complain
from roust_protocol import __version__
from roust_protocol.errors import Conflict, RoustError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

COMMANDS = {
    "job": "Plan, run, dispatch, inspect, scale, revert and stop jobs.",
    "alloc": "Inspect, enter, stop, restart and signal allocs.",
    "node": "Inspect, label, pool, drain and remove nodes.",
    "eval": "See the scheduler's work on a job.",
    "namespace": "Create, list and delete namespaces.",
    "operator": "Configure the scheduler.",
    "system": "Collect the cluster's garbage.",
    "cluster": "Found, inspect, back up and recover a cluster.",
    "doctor": "Check the cluster, and say how to cure what is wrong.",
    "token": "Create, list and revoke tokens.",
    "login": "Save a token, for later commands to use.",
    "env": "Print the variables that point Nomad's tools at this cluster.",
    "server": "Run a server.",
    "agent": "Run a node's agent.",
    "dev": "Run a cluster on this machine, on loopback only.",
    "completion": "Print the script with which a shell completes commands.",
    "version": "Print roust's version.",
}
SHORTCUTS = {  # Nomad's
    **dict.fromkeys(("init", "validate", "plan", "run", "status", "inspect", "stop"), "job"),
    **dict.fromkeys(("logs", "exec", "fs"), "alloc"),
}
INTERRUPTED = 130


class _LazyGroup(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in SHORTCUTS:
            return cast(Group, self.get_command(ctx, SHORTCUTS[cmd_name])).get_command(ctx, cmd_name)
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"roust_cli.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """click would import every command to describe it."""
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        # click's script for fish ends a description at its first comma.
        fitting = {
            name: about.replace(",", "") for name, about in COMMANDS.items() if name.startswith(incomplete)
        }
        flags = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=about) for name, about in fitting.items()), *flags]


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
def roust() -> None:
    """Keep services running while machines fail, drain and get reconfigured.

    \b
    To try it:
      roust dev up
      roust job init
      roust job run example.nomad.hcl
    """


def main() -> NoReturn:
    # A command is mostly imports. Searching those for garbage, or taking them apart at exit, only slows it.
    gc.set_threshold(100_000)
    while (
        descriptor := os.open(os.devnull, os.O_RDWR)
    ) <= 2:  # or a socket would take a closed stream's place
        setattr(sys, ("stdin", "stdout", "stderr")[descriptor], open(descriptor, "w" if descriptor else "r"))  # noqa: SIM115
    os.close(descriptor)
    code = _run()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # its reader has gone
            stream.flush()
    os._exit(code or 0)


def _run() -> int | None:
    """Returns the exit code. click's own for a usage error is 2, which here means "no room"."""
    try:
        code: int | None = roust(prog_name="roust", standalone_mode=False)
        return code
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except click.exceptions.NoArgsIsHelpError as error:
        error.show(sys.stderr)
    except click.UsageError as error:
        complain(error.format_message())
    except Conflict as error:
        complain(f"{error}; nothing was changed, and `roust job history` gives each version's index")
    except RoustError as error:
        complain(str(error))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        complain(f"cannot write {error.filename or 'the output'}: {error.strerror}; make room, and try again")
    return 1
