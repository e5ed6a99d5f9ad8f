"""`roust server`"""

import click

from roust_cli.configuration import configured
from roust_cli.daemons.secrecy import hide_token
from roust_cli.parsing import Command
from roust_server.config import SERVER_CONFIG_FILE, ServerConfig


@click.command("server", cls=Command)
@configured(ServerConfig, SERVER_CONFIG_FILE)
def command(config: ServerConfig) -> None:
    """Run a server, until SIGTERM or Ctrl-C.

    The first server of a cluster comes from `roust cluster init`, and the others need --join.

    $ roust server --join "$SERVER_TOKEN"
    """
    hide_token(config.join)
    from roust_cli.daemons.server import run_server

    run_server(config)
