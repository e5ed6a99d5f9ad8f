"""What `cluster init` and `cluster restore` share: this machine becomes a cluster's first server."""

import shlex
from collections.abc import Callable
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any

import click
import msgspec

from roust_cli.configuration import configured, host_name
from roust_cli.parsing import json_option
from roust_cli.terminal import say, warn
from roust_protocol.credentials import PORT, Credential
from roust_protocol.durations import format_duration
from roust_protocol.errors import RoustError
from roust_protocol.files import context_path, roust_home, write_json
from roust_protocol.model.members import JOIN_TTL, Server
from roust_server.config import SERVER_CONFIG_FILE, ServerConfig

if TYPE_CHECKING:
    from roust_server.bus.authority import Authority
    from roust_server.state.state import State
    from roust_server.supervisor.founder import FirstTokens


def founding_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return configured(ServerConfig, SERVER_CONFIG_FILE, without=("join", "bind"))(json_option(command))


async def found(config: ServerConfig, authority: "Authority", state: "State", as_json: bool) -> None:
    from roust_server.bus.nats_server import find_nats_server
    from roust_server.controllers.servers import check_server
    from roust_server.supervisor import founder
    from roust_server.supervisor.folder import ServerFolder

    if not config.address:
        raise click.UsageError(
            "give --address, the IP address or host name at which others reach this server"
        )
    me = check_server(Server(config.name or host_name(), token_hex(4), config.address, config.port or PORT))
    find_nats_server()
    folder = ServerFolder(Path(config.data_dir))
    folder.check_unused(authority.ca)
    folder.lock()
    tokens = await founder.found(folder, me, authority, state)
    is_saved = _save_context(tokens.operator)
    if as_json:
        secrets = {f"{whose}_token": credential.token for whose, credential in tokens._asdict().items()}
        click.echo(
            msgspec.json.format(
                msgspec.json.encode({"cluster": state.cluster.id, "keys": str(folder.keys), **secrets})
            )
        )
    else:
        _say_next_steps(me, config, folder.keys, tokens, is_saved)


def _save_context(operator: Credential) -> bool:
    """Unless that would take another cluster's place."""
    path = context_path(roust_home())
    try:
        if path.exists() and Credential.load(path).ca != operator.ca:
            raise RoustError(f"{path} is for another cluster")
        write_json(path, operator)
    except RoustError as error:
        warn(f"the operator's token was not saved: {error}")
        return False
    return True


def _say_next_steps(
    me: Server, config: ServerConfig, keys: Path, tokens: "FirstTokens", is_saved: bool
) -> None:
    folder = (
        "" if config.data_dir == ServerConfig().data_dir else f" --data-dir {shlex.quote(config.data_dir)}"
    )
    say(
        f"{me.name} is the cluster's first server, at {me.address}. Start it:",
        f"  roust server{folder}",
        "",
        f"On two more servers, within {format_duration(JOIN_TTL['server'])}:",
        f"  roust server --join {tokens.server.token}",
        "",
        f"On each node, within {format_duration(JOIN_TTL['node'])}:",
        f"  roust agent --raw-exec --join {tokens.node.token}",
        "",
        "Under systemd, start the units roust-server and roust-agent instead, with each token in",
        '/etc/roust/server.hcl or agent.hcl as join = "...".',
        *(
            [f"The operator's token is in {context_path(roust_home())}; `roust token create` makes more."]
            if is_saved
            else ["To use the cluster:", f"  export ROUST_TOKEN={tokens.operator.token}", ""]
        ),
        f"Copy {keys} to a safe place: it is the whole cluster's secret, and backups need it.",
    )
