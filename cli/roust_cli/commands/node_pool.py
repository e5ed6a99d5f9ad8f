"""`roust node pool`"""

import asyncio
from pathlib import Path
from typing import get_args

import click
from msgspec.structs import replace

from roust import Client
from roust_cli.json_output import print_json
from roust_cli.namespaces import namespaces_option
from roust_cli.parsing import Group, amended, assignments, json_option, meta_option
from roust_cli.status.jobs import job_table
from roust_cli.status.nodes import show_nodes
from roust_cli.tables import fields, show, table
from roust_cli.terminal import say
from roust_protocol.model.scheduling import EVERY_POOL, Algorithm, NodePool

_FOLLOWS_CLUSTER = "cluster"


@click.group("pool", cls=Group)
def pools() -> None:
    """Create, inspect and delete node pools. A job runs only on the nodes of its pool."""


@pools.command("list")
@json_option
async def list_(as_json: bool) -> None:
    """List the node pools.

    $ roust node pool list
    """
    async with Client.connect() as client:
        found = await client.node_pools()
    if as_json:
        return print_json(found)
    rows = ((pool.name, pool.algorithm or "", pool.description) for pool in found)
    return show(table(("Name", "Algorithm", "Description"), rows))


@pools.command()
@click.argument("pool")
@json_option
async def info(pool: str, as_json: bool) -> None:
    """Show a node pool.

    $ roust node pool info gpu
    """
    async with Client.connect() as client:
        found = await client.node_pool(pool)
    if as_json:
        return print_json(found)
    algorithm = found.algorithm or "the cluster's"
    about = {"Name": found.name, "Description": found.description, "Algorithm": algorithm}
    return show(fields(about), fields(found.meta, "Meta"))


@pools.command()
@click.argument("pool", metavar="NAME|FILE")
@click.option("--description", metavar="TEXT", help="What it is for.")
@meta_option
@click.option(
    "--scheduler-algorithm",
    "algorithm",
    type=click.Choice((*get_args(Algorithm), _FOLLOWS_CLUSTER)),
    help="How work is placed in it.",
)
@click.option("--json", is_flag=True, expose_value=False, hidden=True)  # Nomad's; JSON is told by its name
async def apply(pool: str, description: str | None, meta: tuple[str, ...], algorithm: str | None) -> None:
    """Create a node pool, or change one.

    With a NAME, what is not given stays as it is. A FILE, in Nomad's format, holds the whole pool.

    $ roust node pool apply --description "Machines with GPUs" --scheduler-algorithm spread gpu
    $ roust node pool apply gpu.nomad.hcl
    """
    changes, from_file = assignments("--meta", meta), None
    if "." in pool or "/" in pool:  # as no name has
        from roust_cli.pool_files import load_pool

        from_file = load_pool(Path(pool))
        pool = from_file.name
    async with Client.connect() as client:
        old = next((found for found in await client.node_pools() if found.name == pool), None)
        new = from_file or old or NodePool(pool)
        if algorithm:
            new = replace(new, algorithm=None if algorithm == _FOLLOWS_CLUSTER else algorithm)
        await client.apply_node_pool(
            pool,
            description=new.description if description is None else description,
            meta=amended(new.meta, changes),
            algorithm=new.algorithm,
        )
    say(f'{"Updated" if old else "Created"} node pool "{pool}".')


@pools.command()
@click.argument("pool")
async def delete(pool: str) -> None:
    """Delete a node pool. It must have no nodes, and only dead jobs.

    $ roust node pool delete gpu
    """
    async with Client.connect() as client:
        await client.delete_node_pool(pool)
    say(f'Deleted node pool "{pool}".')


@pools.command()
@click.argument("pool")
@json_option
async def nodes(pool: str, as_json: bool) -> None:
    """List the nodes of a pool.

    $ roust node pool nodes gpu
    """
    async with Client.connect() as client:
        _, views = await asyncio.gather(client.node_pool(pool), client.nodes())
    views = [view for view in views if pool in (EVERY_POOL, view.node.fingerprint.pool)]
    (print_json if as_json else show_nodes)(views)


@pools.command()
@click.argument("pool")
@namespaces_option
@json_option
async def jobs(pool: str, namespace: str, as_json: bool) -> None:
    """List the jobs that name a pool.

    $ roust node pool jobs gpu --namespace '*'
    """
    async with Client.connect(namespace=namespace) as client:
        _, views = await asyncio.gather(client.node_pool(pool), client.jobs())
    views = [view for view in views if view.node_pool == pool]
    if as_json:
        return print_json(views)
    return show(job_table(views, namespace) or f'There are no jobs in node pool "{pool}".')


COMMANDS = (pools,)
