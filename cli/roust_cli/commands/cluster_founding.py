"""`roust cluster init` and `roust cluster emergency-token`, which work on a server's data folder."""

import time
from pathlib import Path

import click

from roust_cli.configuration import configured
from roust_cli.founding import found, founding_options
from roust_cli.parsing import Command
from roust_cli.terminal import say
from roust_protocol.model.members import KEYHOLDER
from roust_server.config import SERVER_CONFIG_FILE, ServerConfig

_EMERGENCY_TTL = 15 * 60.0


@click.command(cls=Command)
@founding_options
async def init(config: ServerConfig, as_json: bool) -> None:
    """Found a cluster, with this machine as its first server, and print tokens for the others.

    $ roust cluster init --address 10.0.0.1
    """
    from roust_server.bus.authority import Authority
    from roust_server.bus.certificates import CertificateAuthority
    from roust_server.log.founding import new_cluster

    await found(config, Authority.generate(*CertificateAuthority.generate()), new_cluster([]), as_json)


@click.command("emergency-token", cls=Command)
@configured(ServerConfig, SERVER_CONFIG_FILE, without=("name", "address", "port", "bind", "join"))
def emergency_token(config: ServerConfig) -> None:
    """On a server: print a token that may do anything for 15 minutes, for when all others are lost.

    $ roust cluster emergency-token | roust login
    """
    from roust_server.supervisor.folder import ServerFolder

    folder = ServerFolder(Path(config.data_dir))
    servers = tuple(server.address for server in folder.membership().servers)
    say(folder.authority().for_client(KEYHOLDER, servers, time.time() + _EMERGENCY_TTL).token)


COMMANDS = (init, emergency_token)
