"""`roust agent`"""

import click

from roust_agent.config import AGENT_CONFIG_FILE, AgentConfig
from roust_cli.configuration import configured
from roust_cli.daemons.secrecy import hide_token
from roust_cli.parsing import Command


@click.command("agent", cls=Command)
@configured(AgentConfig, AGENT_CONFIG_FILE)
def command(config: AgentConfig) -> None:
    """Run a node, until SIGTERM or Ctrl-C. Its tasks go on after that.

    The first start needs --join, with a token from `roust token create --join node`.

    $ roust agent --raw-exec --join "$NODE_TOKEN"
    """
    hide_token(config.join)
    from roust_cli.daemons.agent import run_node

    run_node(config)
