"""`roust login`"""

import os
import sys
from pathlib import Path

import click

from roust import Client
from roust.context import connected
from roust.transport import Transport
from roust_cli.grants import grants_of, only_joins
from roust_cli.parsing import Command
from roust_cli.terminal import say, warn
from roust_protocol.credentials import Credential
from roust_protocol.errors import RoustError
from roust_protocol.files import context_path, roust_home, write_json

_MOST_INPUT = 2**16


def _given_or_read(ctx: click.Context, param: click.Parameter, token: str) -> str:
    if token != "-" or ctx.resilient_parsing:  # the shell is completing the line
        return token
    if sys.stdin.isatty():
        return str(click.prompt("Token", hide_input=True, err=True))
    return sys.stdin.buffer.read(_MOST_INPUT).decode(errors="replace")


@click.command("login", cls=Command)
@click.argument("token", default="-", callback=_given_or_read)
@click.option("--force", is_flag=True, help="Replace the saved context, even if it is another cluster's.")
async def command(token: str, force: bool) -> None:
    """Check a token with its cluster, and save it for later commands to use.

    Without TOKEN it is read from standard input, which keeps it out of the shell's history.

    $ roust login < admin.token
    """
    context, credential = context_path(roust_home()), Credential.from_token(token)
    is_replacing = context.exists()
    if is_replacing and not force:
        _check_replaceable(context, credential)
    async with connected(context, token) as bus:
        own = await Client(Transport(bus)).own_token()
        if only_joins(own.rights):
            raise RoustError("this token only joins machines; give it to `roust agent` or `roust server`")
        write_json(context, bus.credential)  # by now it has the addresses of all the servers
    place = f"{context}, in place of the one that was there" if is_replacing else context
    say(
        f'Logged in as "{own.name}", which allows {grants_of(own.rights)}.', f"The token is saved in {place}."
    )
    if os.environ.get("ROUST_TOKEN"):
        warn("commands use $ROUST_TOKEN instead, for as long as that is set")


def _check_replaceable(context: Path, new: Credential) -> None:
    cure = "set ROUST_HOME to another folder, or give --force to replace it"
    try:
        saved = Credential.load(context)
    except RoustError as error:
        raise RoustError(f"{error}; {cure}") from None
    if not saved.ca:  # nothing else holds the dev cluster's first token
        raise RoustError(f"{context} holds a dev cluster's token; {cure}")
    if saved.ca != new.ca:
        raise RoustError(f"{context} holds a token of another cluster, at {saved.servers[0]}; {cure}")
