"""`roust dev`"""

import asyncio

import click
import msgspec

from roust_cli.dev.cluster import DevCluster
from roust_cli.dev.layout import Shape
from roust_protocol.errors import RoustError
from roust_protocol.files import roust_home


@click.group("dev")
def command() -> None:
    """Run a cluster on this machine, on loopback only."""


@command.command()
@click.option("--nodes", type=click.IntRange(0, 100), help="How many nodes.  [default: 3]")
@click.option("--servers", type=click.Choice([1, 3, 5]), help="How many servers.  [default: 1]")
@click.option(
    "--node-cpu", type=click.IntRange(1, 2**31), metavar="MHZ", help="What each node claims to have."
)
@click.option(
    "--node-memory", type=click.IntRange(1, 2**31), metavar="MB", help="What each node claims to have."
)
def up(**options: int | None) -> None:
    """Start the cluster, or whatever part of it is not running, and wait until it is ready."""
    cluster = DevCluster(roust_home())
    given = {name: value for name, value in options.items() if value is not None}
    is_new = not cluster.exists
    if is_new:
        cluster.create(Shape(**given))
    shape = cluster.layout.shape
    if msgspec.structs.replace(shape, **given) != shape:
        raise RoustError("a dev cluster of another shape exists; `roust dev down` removes it")
    try:
        asyncio.run(cluster.up())
    except BaseException:
        if is_new:
            cluster.down(keep_data=True)  # its logs say what went wrong
        raise
    click.echo(
        f"The dev cluster is ready: {shape.servers} server(s), {shape.nodes} node(s), in {cluster.folder}"
    )


@command.command()
@click.option("--keep-data", is_flag=True, help="Keep its jobs and logs for the next `roust dev up`.")
def down(keep_data: bool) -> None:
    """Kill the cluster and its tasks, and delete its data."""
    cluster = DevCluster(roust_home())
    if not cluster.exists:
        click.echo("There is no dev cluster.")
        return
    cluster.down(keep_data)
    click.echo("The dev cluster is stopped." if keep_data else "The dev cluster is gone.")


@command.command()
@click.option("--json", "as_json", is_flag=True)
def ps(as_json: bool) -> None:
    """List the servers and nodes, and their processes."""
    members = asyncio.run(DevCluster(roust_home()).status())
    click.echo(msgspec.json.encode(members))


@command.command()
@click.argument("name")
def kill(name: str) -> None:
    """Cut a server's or node's power: its processes and tasks get SIGKILL."""
    DevCluster(roust_home()).member(name).kill()
    click.echo(f"Killed {name}; `roust dev start {name}` brings it back.")


@command.command()
@click.argument("name")
def start(name: str) -> None:
    """Start a server or node again."""
    answers = asyncio.run(DevCluster(roust_home()).start(name))
    click.echo(f"Started {name}." if answers else f"Started {name}; the cluster needs more of its servers.")


@command.command()
@click.argument("count", type=click.IntRange(1, 50_000))
@click.option(
    "--silent", is_flag=True, help="Leave their allocs pending, instead of reporting them as running."
)
def simulate(count: int, silent: bool) -> None:
    """Add nodes that run nothing: 16 x 2000 MHz and 64 GB each, over 50 racks."""
    member = asyncio.run(DevCluster(roust_home()).simulate(count, silent))
    click.echo(f"Added {count} simulated node(s); `roust dev kill {member.name}` silences them.")
