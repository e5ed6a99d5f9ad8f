"""`roust cluster`"""

import click

from roust import Client
from roust_cli.durations import duration, roughly
from roust_cli.parsing import Group, json_option
from roust_cli.status.cluster import print_cluster_json, show_cluster
from roust_cli.survey import Headcount, survey_now, survey_once_settled
from roust_cli.terminal import say
from roust_protocol.errors import RoustError

_COUNT = click.IntRange(0)


@click.group("cluster", cls=Group, more=("cluster_recovery", "cluster_founding"))
def command() -> None:
    """Found, inspect, back up and recover a cluster."""


@command.command()
@click.option(
    "--wait",
    type=duration,
    metavar="DURATION",
    help="Wait for a leader, and for every server to be current. Exits with 1 if the time runs out.",
)
@click.option(
    "--servers", type=_COUNT, default=0, metavar="COUNT", help="With --wait: for this many servers."
)
@click.option(
    "--nodes", type=_COUNT, default=0, metavar="COUNT", help="With --wait: for this many ready nodes."
)
@json_option
async def status(wait: float | None, servers: int, nodes: int, as_json: bool) -> None:
    """Show the leader, the quorum and each server. It answers with no leader too.

    $ roust cluster status
    $ roust cluster status --wait 2m --servers 3
    """
    expected = Headcount(servers, nodes)
    if any(expected) and not wait:
        raise click.UsageError("--servers and --nodes go with --wait")
    survey = await (survey_once_settled(wait, expected) if wait else survey_now())
    (print_cluster_json if as_json else show_cluster)(survey)
    if wait and (shortcomings := survey.shortcomings(expected)):
        raise RoustError(f"the cluster did not settle in {roughly(wait)}: {', '.join(shortcomings)}")


@command.command()
@click.argument("server")
async def remove(server: str) -> None:
    """Forget a server that has stopped for good.

    $ roust cluster remove server-3
    """
    async with Client.connect() as client:
        await client.remove_server(server)
    say(f"Removed {server}. To use its machine again, empty its data folder and join it anew.")
