"""`roust node`"""

import asyncio

import click

from roust import Client
from roust_cli.durations import duration
from roust_cli.follow.drains import follow_drain
from roust_cli.json_output import print_json
from roust_cli.parsing import Group, at_most_one, detach_option, json_option, yes_option
from roust_cli.status.nodes import drain_table, show_node, show_nodes
from roust_cli.tables import fields, show
from roust_cli.terminal import confirm, say, warn
from roust_cli.wording import size
from roust_protocol.durations import format_duration
from roust_protocol.node_requests import NodeUsage


@click.group("node", cls=Group, more=("node_meta", "node_pool"))
def command() -> None:
    """Inspect, label, pool, drain and remove nodes."""


@command.command()
@click.argument("node", required=False)
@click.option("--verbose", is_flag=True, help="Show the node's attributes, and all of its allocs.")
@click.option("--stats", is_flag=True, help="Also measure what the machine uses.")
@json_option
async def status(node: str | None, verbose: bool, stats: bool, as_json: bool) -> None:
    """List the nodes and their drains, or show one node.

    $ roust node status
    $ roust node status --stats node-1
    """
    if stats and node is None:
        raise click.UsageError("--stats needs a node; `roust node status` lists them")
    async with Client.connect() as client:
        if node is None:
            (print_json if as_json else show_nodes)(await client.nodes())
            return
        view, allocs = await asyncio.gather(client.node(node), client.node_allocs(node))
        usage = await client.node_usage(node) if stats else None
    if as_json:
        print_json(view, allocations=allocs, **({"usage": usage} if usage else {}))
        return
    show_node(view, allocs, verbose)
    if usage:
        _show_usage(usage)


@command.command()
@click.argument("node", required=False)
@click.option("--enable", is_flag=True, help="Drain the node. This is the default.")
@click.option("--deadline", type=duration, metavar="DURATION", help="Force the drain after this long.")
@click.option("--no-deadline", is_flag=True, help="Never force the drain. This is the default.")
@click.option("--force", is_flag=True, help="Pass the queue, and stop all of the node's allocs at once.")
@click.option("--ignore-system", is_flag=True, help="Leave the allocs of system jobs running.")
@click.option("--disable", is_flag=True, help="Cancel the drain, and make the node eligible.")
@click.option("--keep-ineligible", is_flag=True, help="With --disable: leave the node ineligible.")
@click.option("--release", is_flag=True, help="End the node's turn now, and leave it ineligible.")
@click.option("--monitor", is_flag=True, help="Follow a drain that has already begun.")
@detach_option
@yes_option
@json_option
async def drain(node: str | None, deadline: float | None, yes: bool, as_json: bool, **flags: bool) -> int:
    """Move a node's work elsewhere, when its turn comes.

    With no NODE, show who holds the drain lock and who is queued for it.

    $ roust node drain --deadline 1h node-1
    $ roust node drain --disable node-1
    """
    _check_drain_flags(node, deadline, as_json, flags)
    if flags["force"] and not yes:
        confirm(f"Stop everything on {node} at once, whatever that does to its services?")
    async with Client.connect() as client:
        if node is None:
            await _list_drains(client, as_json)
        elif flags["disable"] or flags["release"]:
            await _end_drain(client, node, flags["keep_ineligible"] or flags["release"])
        elif not flags["monitor"]:
            await client.drain_node(
                node, deadline=deadline, force=flags["force"], ignore_system=flags["ignore_system"]
            )
            limit = f", or by force in {format_duration(deadline)}" if deadline else ""
            say(f"{node} is ineligible, and drains {'by force' if flags['force'] else 'in its turn'}{limit}.")
            return 0 if flags["detach"] else await follow_drain(client, node)
        elif (view := await client.node(node)).drain or view.node.drained_at is not None:
            return await follow_drain(client, node)
        else:
            say(f"{node} is not draining.")
    return 0


@command.command()
@click.argument("node")
@click.option("--enable", is_flag=True, help="Let the node take new allocs.")
@click.option("--disable", is_flag=True, help="Give it no new allocs. Those that it has stay.")
async def eligibility(node: str, enable: bool, disable: bool) -> None:
    """Say whether a node may be given new allocs.

    $ roust node eligibility --disable node-1
    """
    if enable == disable:
        raise click.UsageError("give either --enable or --disable")
    async with Client.connect() as client:
        await client.set_eligibility(node, enable)
    say(f"{node} is {'eligible' if enable else 'ineligible'} for new allocs.")


@command.command()
@click.argument("node")
@yes_option
async def purge(node: str, yes: bool) -> None:
    """Forget a node that is gone for good. Its allocs count as lost.

    $ roust node purge node-1
    """
    if not yes:
        confirm(f"Forget {node}, and count its allocs as lost?")
    async with Client.connect() as client:
        await client.purge_node(node)
    say(f"Purged {node}. If its agent still runs, it will join again.")


@command.command()
@click.argument("node")
@yes_option
async def revoke(node: str, yes: bool) -> None:
    """Cut a node off for good, and free its name. Its allocs count as lost.

    $ roust node revoke node-1
    """
    if not yes:
        confirm(f"Cut {node} off, and count its allocs as lost?")
    async with Client.connect() as client:
        outcome = await client.revoke_node(node)
    say(f"Revoked {node}. The cluster can no longer stop its tasks, so stop them there or power it off.")
    for warning in outcome.warnings:
        warn(warning)


def _show_usage(usage: NodeUsage) -> None:
    values = {
        "CPU": f"{usage.mhz:.0f} MHz",
        "Memory": f"{size(usage.memory.used)} of {size(usage.memory.total)}",
        "Disk": f"{size(usage.disk.used)} of {size(usage.disk.total)}",
        "Uptime": format_duration(round(usage.uptime)),
    }
    click.echo("\n" + fields(values, "In use"))


def _check_drain_flags(
    node: str | None, deadline: float | None, as_json: bool, flags: dict[str, bool]
) -> None:
    if node is None and (deadline or any(flags.values())):
        raise click.UsageError("name a node; `roust node status` lists them")
    if node is not None and as_json:
        raise click.UsageError(f"--json is for the list of drains; try `roust node status --json {node}`")
    if flags["keep_ineligible"] and not flags["disable"]:
        raise click.UsageError("--keep-ineligible goes with --disable")
    others = {name: flags[name] for name in ("disable", "release", "monitor")}
    at_most_one(enable=flags["enable"], **others)
    at_most_one(ignore_system=flags["ignore_system"], **others)
    at_most_one(deadline=deadline, no_deadline=flags["no_deadline"], force=flags["force"], **others)
    at_most_one(detach=flags["detach"], monitor=flags["monitor"])


async def _list_drains(client: Client, as_json: bool) -> None:
    drains = await client.drains()
    if as_json:
        print_json(drains)
    else:
        show(drain_table(drains) or "No node is draining.")


async def _end_drain(client: Client, node: str, keep_ineligible: bool) -> None:
    before = await client.node(node)
    await client.cancel_drain(node, keep_ineligible=keep_ineligible)
    what = f"Ended the drain of {node}" if before.drain else f"{node} was not draining"
    say(f"{what}; it is {'eligible' if before.node.eligible or not keep_ineligible else 'ineligible'}.")
