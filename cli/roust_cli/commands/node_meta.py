"""`roust node meta`"""

import click

from roust import Client
from roust_cli.json_output import print_json
from roust_cli.parsing import Group, assignments, json_option
from roust_cli.tables import show, table
from roust_cli.terminal import say
from roust_protocol.node_requests import NodeMeta

_node_id_option = click.option("--node-id", metavar="NODE", help="The same as the argument.")


@click.group(cls=Group)
def meta() -> None:
    """Read and change a node's labels, which tasks see as ${meta.KEY}."""


@meta.command()
@click.argument("node", required=False)
@_node_id_option
@json_option
async def read(node: str | None, node_id: str | None, as_json: bool) -> None:
    """Show a node's meta, and where each value comes from.

    $ roust node meta read node-1
    """
    node = _named(node_id or node)
    async with Client.connect() as client:
        (print_json if as_json else _show_meta)(await client.node_meta(node))


@meta.command()
@click.argument("node", required=False)
@click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")
@_node_id_option
@click.option("--unset", multiple=True, metavar="KEY,...", help="Remove these, even if its config has them.")
async def apply(
    node: str | None, pairs: tuple[str, ...], node_id: str | None, unset: tuple[str, ...]
) -> None:
    """Change a node's meta. It lasts across restarts, and tasks that start later see it.

    $ roust node meta apply node-1 rack=r7 --unset canary
    """
    if node and (node_id or "=" in node):
        pairs, node = (node, *pairs), None
    node, values = _named(node_id or node), assignments("`node meta apply`", pairs)
    removed = dict.fromkeys(key for keys in unset for key in keys.split(",") if key)
    if not (values or removed):
        raise click.UsageError("give a KEY=VALUE to set, or --unset KEY")
    if both := sorted(values.keys() & removed):
        raise click.UsageError(f"{both[0]} is both set and unset; choose one")
    async with Client.connect() as client:
        applied = await client.apply_node_meta(node, values | removed)
    say(f"Changed the meta of {applied.node}.")


def _named(node: str | None) -> str:
    if not node:
        raise click.UsageError("name a node; `roust node status` lists them")
    return node


def _show_meta(meta: NodeMeta) -> None:
    rows = (
        (key, meta.effective.get(key, "(unset)"), "applied" if key in meta.dynamic else "config")
        for key in sorted(meta.static | meta.dynamic)
    )
    show(table(("Key", "Value", "From"), rows) or f"{meta.node} has no meta.")


COMMANDS = (meta,)
