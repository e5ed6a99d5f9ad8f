"""`roust token`"""

import time

import click

from roust import Client
from roust_cli.durations import duration
from roust_cli.grants import JOIN_TTLS
from roust_cli.json_output import print_json
from roust_cli.parsing import Command, Group, at_most_one, json_option
from roust_cli.status.tokens import show_token, show_tokens
from roust_cli.terminal import say, warn
from roust_cli.wording import when
from roust_protocol.model.members import JOIN_TTL
from roust_protocol.model.rights import Rights

_DAEMONS = {"node": "agent", "server": "server"}


class _TakesManyGrants(Command):
    """`--allow A B` is `--allow A --allow B`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        flag = ""
        for arg in args:
            if arg.startswith("-"):
                flag = arg.lstrip("-").partition("=")[0]
            elif flag == "allow" and spelled_out[-1].lstrip("-") != "allow":
                spelled_out.append("--allow")
            spelled_out.append(arg)
        return super().parse_args(ctx, spelled_out)


@click.group("token", cls=Group)
def command() -> None:
    """Create, list and revoke tokens."""


@command.command(cls=_TakesManyGrants)
@click.argument("name", default="")
@click.option("--allow", "grants", multiple=True, metavar="GRANT...", help="What it may do.")
@click.option("--join", type=click.Choice(list(JOIN_TTL)), help="Make a token that only joins machines.")
@click.option(
    "--ttl",
    type=duration,
    metavar="DURATION",
    help="Such as 8h or 90d.  [default: 24h to join nodes, 1h to join servers, otherwise for ever]",
)
async def create(name: str, grants: tuple[str, ...], join: str | None, ttl: float | None) -> None:
    """Create a token, and print it. It cannot be shown again.

    \b
    A GRANT is CAPABILITY@NAMESPACE, where * is every namespace and none is `default`:
      list-jobs, read-job, submit-job, scale-job, dispatch-job,
      read-logs, read-fs, alloc-lifecycle, alloc-exec
      read (the first two), write (all)
    or one for the whole cluster:
      node-read, node-write, operator-read, management (everything)

    $ roust token create ci --allow submit-job@prod read@prod --ttl 90d
    $ roust token create --join node
    """
    at_most_one(allow=grants, join=join)
    grants = (f"join-{join}",) if join else grants
    if not grants:
        raise click.UsageError("say what the token is for: --allow GRANT..., --join node or --join server")
    rights = Rights.parse(grants)
    # However it is asked for, a token that joins machines expires.
    ttl = ttl or min((JOIN_TTLS[name] for name in rights.cluster if name in JOIN_TTLS), default=None)
    async with Client.connect() as client:
        token = await client.create_token(name, *grants, ttl=ttl)
    say(token.secret)
    expiry = f"expires at {when(time.time() + ttl)}" if ttl else "never expires"
    say(f'Created token "{token.name}", which {expiry}. It cannot be shown again.', err=True)
    if join:
        say(f"On each new {join}, run `ROUST_JOIN=TOKEN roust {_DAEMONS[join]}`.", err=True)
    if "join-server" in rights.cluster:
        warn("whoever uses this token is given all the cluster's keys, which revoking it does not take back")


@command.command("list")
@json_option
async def list_(as_json: bool) -> None:
    """List the tokens, without their secrets.

    $ roust token list
    """
    async with Client.connect() as client:
        (print_json if as_json else show_tokens)(await client.tokens())


@command.command("self")
@json_option
async def self_(as_json: bool) -> None:
    """Show the token that is in use.

    $ roust token self --json
    """
    async with Client.connect() as client:
        (print_json if as_json else show_token)(await client.own_token())


@command.command()
@click.argument("name")
async def revoke(name: str) -> None:
    """End a token at once, open connections included.

    $ roust token revoke ci
    """
    async with Client.connect() as client:
        await client.revoke_token(name)
    say(f'Revoked token "{name}".')
