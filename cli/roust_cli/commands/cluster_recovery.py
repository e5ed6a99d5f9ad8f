"""`roust cluster backup`, `restore`, `resume` and `recover`."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from roust import Client
from roust_cli.founding import found, founding_options
from roust_cli.json_output import print_json
from roust_cli.parsing import Command, json_option, yes_option
from roust_cli.terminal import confirm, say
from roust_cli.wording import when
from roust_protocol.errors import RoustError
from roust_protocol.files import read_json, write_private
from roust_protocol.reasons import counted, some_of

if TYPE_CHECKING:
    from roust_server.bus.authority import Authority
    from roust_server.config import ServerConfig

_UNTIL_RECOVERED = (
    "It starts and stops nothing until its nodes have reported; `roust cluster status` names them."
)


@click.command(cls=Command)
@click.argument("file", type=Path)
@json_option
async def backup(file: Path, as_json: bool) -> None:
    """Save the cluster's state to a new file, sealed with the cluster's keys.

    $ roust cluster backup monday.backup
    """
    _check_absent(file)
    async with Client.connect() as client:
        header, data = await client.backup()
    _check_absent(file)
    write_private(file, data)
    if as_json:
        print_json(header, file=str(file))
        return
    say(
        f"Saved cluster {header.cluster} as of index {header.index} to {file}.",
        f"Restoring it needs the keys with fingerprint {header.keys}, which it does not contain.",
        "They are keys.json in any server's data folder; keep a copy apart from the backups.",
    )


@click.command(cls=Command)
@click.argument("file", type=Path)
@click.option("--keys", type=Path, required=True, metavar="FILE", help="The cluster's keys.json.")
@founding_options
async def restore(file: Path, keys: Path, config: "ServerConfig", as_json: bool) -> None:
    """Make this machine the first server of a cluster that has lost them all.

    $ roust cluster restore monday.backup --keys keys.json --address 10.0.0.1
    """
    from roust_server.log.restoring import restored

    authority = _read_keys(keys)
    try:
        with file.open("rb") as opened:
            header, state = restored(opened, str(file), authority, time.time())
    except OSError as error:
        raise RoustError(f"cannot read {file}: {error.strerror}") from None
    await found(config, authority, state, as_json)
    if not as_json:
        say(
            "",
            f"Restored {counted(len(state.jobs), 'job')} and {counted(len(state.nodes), 'node')},"
            f" as of {when(header.taken_at)}.",
            "Nodes that had joined need no token, only `--servers` if no server keeps its old address.",
            f"The cluster will be recovering. {_UNTIL_RECOVERED}",
        )


@click.command(cls=Command)
@yes_option
async def resume(yes: bool) -> None:
    """End a recovery without the nodes that it waits for. Their work is then replaced.

    $ roust cluster resume
    """
    async with Client.connect() as client:
        if (awaited := (await client.roster()).awaited) and not yes:
            confirm(f"Go on without {some_of(awaited)}, and replace their work?")
        outcome = await client.resume()
    say("The cluster is not recovering." if outcome.unchanged else "The cluster has resumed.")


@click.command(cls=Command)
async def recover() -> None:
    """Take in what the nodes run, after the servers' data was replaced by an older copy.

    $ roust cluster recover
    """
    async with Client.connect() as client:
        await client.recover()
    say(f"The cluster is recovering. {_UNTIL_RECOVERED}")


def _check_absent(file: Path) -> None:
    if os.path.lexists(file):
        raise RoustError(f"{file} exists already; name a new file, since a backup overwrites nothing")


def _read_keys(path: Path) -> "Authority":
    from roust_server.bus.authority import Authority

    try:
        authority = read_json(path, Authority)
        if authority.fingerprint and authority.ca:
            return authority
        cause = f"{path} has no certificate authority"
    except RoustError as error:
        cause = str(error)
    except ValueError:
        cause = f"{path} is damaged"
    raise RoustError(f"{cause}; --keys takes a copy of keys.json from a server's data folder")


COMMANDS = (backup, restore, resume, recover)
