"""`roust dev`"""

from pathlib import Path
from typing import Any

import click
import msgspec

from roust_agent.config import AgentConfig
from roust_cli.configuration import read_config
from roust_cli.dev.cluster import DevCluster
from roust_cli.dev.layout import Shape
from roust_cli.json_output import print_json
from roust_cli.parsing import Group, json_option
from roust_cli.tables import show, table
from roust_cli.terminal import say
from roust_protocol.errors import RoustError
from roust_protocol.files import roust_home
from roust_protocol.reasons import counted


@click.group("dev", cls=Group)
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
@click.option(
    "--node-config", type=Path, metavar="FILE", help="An agent's config for each node, as with devices."
)
async def up(node_config: Path | None, **options: Any) -> None:
    """Start the cluster, or whatever part of it is not running, and wait until it is ready.

    $ roust dev up --nodes 5
    """
    cluster = DevCluster(roust_home())
    options["node_config"] = node_config and read_config(node_config, AgentConfig)
    given = {name: value for name, value in options.items() if value is not None}
    is_new = not cluster.exists
    if is_new:
        cluster.create(Shape(**given))
    shape = cluster.layout.shape
    if msgspec.structs.replace(shape, **given) != shape:
        raise RoustError("a dev cluster of another shape exists; `roust dev down` removes it")
    try:
        await cluster.up()
    except BaseException:
        if is_new:
            cluster.down(keep_data=True)  # its logs say what went wrong
        raise
    size = f"{counted(shape.servers, 'server')} and {counted(shape.nodes, 'node')}"
    say(f"The dev cluster is ready: {size}, in {cluster.folder}")


@command.command()
@click.option("--keep-data", is_flag=True, help="Keep its jobs and logs for the next `roust dev up`.")
def down(keep_data: bool) -> None:
    """Kill the cluster and its tasks, and delete its data.

    $ roust dev down
    """
    cluster = DevCluster(roust_home())
    if not cluster.exists:
        say("There is no dev cluster.")
        return
    cluster.down(keep_data)
    say("The dev cluster is stopped." if keep_data else "The dev cluster is gone.")


@command.command()
@json_option
async def ps(as_json: bool) -> None:
    """List the servers and nodes, and their processes.

    $ roust dev ps
    """
    members = await DevCluster(roust_home()).status()
    if as_json:
        return print_json(members)
    rows = (
        (
            member.name,
            f"{member.role} (leader)" if member.leader else member.role,
            "running" if member.pids else "down",
            member.http or "",
            " ".join(map(str, member.pids)),
        )
        for member in members
    )
    return show(table(("Name", "Role", "Status", "HTTP", "PIDs"), rows))


@command.command()
@click.argument("name")
def kill(name: str) -> None:
    """Cut a server's or node's power: its processes and tasks get SIGKILL.

    $ roust dev kill node-2
    """
    DevCluster(roust_home()).member(name).kill()
    say(f"Killed {name}; `roust dev start {name}` brings it back.")


@command.command()
@click.argument("name")
async def start(name: str) -> None:
    """Start a server or node again.

    $ roust dev start node-2
    """
    answers = await DevCluster(roust_home()).start(name)
    say(f"Started {name}." if answers else f"Started {name}; the cluster needs more of its servers.")


@command.command()
@click.argument("count", type=click.IntRange(1, 50_000))
@click.option(
    "--silent", is_flag=True, help="Leave their allocs pending, instead of reporting them as running."
)
async def simulate(count: int, silent: bool) -> None:
    """Add nodes that run nothing: 16 x 2000 MHz and 64 GB each, over 50 racks.

    $ roust dev simulate 1000
    """
    member = await DevCluster(roust_home()).simulate(count, silent)
    say(f"Added {counted(count, 'simulated node')}; `roust dev kill {member.name}` silences them.")
