"""Starting an agent."""

from pathlib import Path
from secrets import token_bytes

import structlog
from msgspec import ValidationError, convert, to_builtins
from msgspec.structs import replace

from roust_agent.config import AgentConfig
from roust_agent.daemon import run_agent
from roust_agent.fingerprint import fingerprint
from roust_agent.identity import Identity
from roust_cli.configuration import host_name
from roust_cli.daemons.joining import join
from roust_protocol.connection import Connection
from roust_protocol.credentials import Credential, parse_addresses
from roust_protocol.daemon import run_daemon
from roust_protocol.errors import Denied, RoustError, Unreachable
from roust_protocol.files import read_json, write_json
from roust_protocol.model.job import Amounts
from roust_protocol.model.records import Fingerprint
from roust_protocol.subjects import check_name

log = structlog.get_logger()

_PROBE_PATIENCE = 2.0


def run_node(config: AgentConfig) -> None:
    config = replace(config, data_dir=str(Path(config.data_dir).absolute()))
    path = Path(config.data_dir, "identity.json")
    identity = read_json(path, Identity) if path.exists() else Identity(token_bytes(32))
    name = check_name(
        config.name or (identity.credential.name if identity.credential else host_name()), "node"
    )
    token = Credential.from_token(config.join) if config.join else None
    config.timings.check()
    _check_labels(config)
    fingerprint("", config)  # a node that cannot start should not join
    _check_belonging(config.data_dir, name, identity.credential, token)
    run_daemon(name, _run(config, name, path, identity, token, parse_addresses(" ".join(config.servers))))


async def _run(
    config: AgentConfig,
    name: str,
    path: Path,
    identity: Identity,
    token: Credential | None,
    servers: tuple[str, ...],
) -> None:
    def reaching(credential: Credential) -> Credential:
        return replace(credential, servers=tuple(dict.fromkeys((*servers, *credential.servers))))

    def save(credential: Credential) -> None:
        write_json(path, replace(identity, credential=credential))

    credential = identity.credential and reaching(identity.credential)
    if token and token.name != identity.token and (credential is None or await _is_turned_away(credential)):
        write_json(path, identity)
        key = identity.key_for(token)
        credential = await join(reaching(token).token, lambda client: client.enrol_node(name, key))
        identity = replace(identity, token=token.name)
        save(credential)
        log.info("joined")
    assert credential
    if not config.raw_exec:
        log.warning("this node has no driver, and so will get no work; --raw-exec allows the only one")
    await run_agent(config, credential, save)


async def _is_turned_away(credential: Credential) -> bool:
    try:
        await (await Connection.open(credential, _PROBE_PATIENCE)).aclose()
    except Denied:
        return True
    except Unreachable:
        pass  # its tasks need looking after all the same
    return False


def _check_belonging(folder: str, name: str, own: Credential | None, token: Credential | None) -> None:
    if own is None and token is None:
        cure = "give --join a token from `roust token create --join node`"
        raise RoustError(f"the node in {folder} has not joined a cluster; {cure}")
    if own and own.name != name:
        raise RoustError(f'{folder} belongs to the node "{own.name}"; give "{name}" its own --data-dir')
    if own and token and own.ca != token.ca:
        raise RoustError(f"{folder} belongs to another cluster than the token; give an empty --data-dir")


def _check_labels(config: AgentConfig) -> None:
    """The leader would drop a greeting that is out of bounds, and could not say why."""
    labels = Fingerprint("", Amounts(), config.datacenter, config.pool, config.node_class, meta=config.meta)
    try:
        convert(to_builtins(labels), Fingerprint)
    except (ValidationError, UnicodeError) as error:
        raise RoustError(f"the node's datacenter, pool, class or meta cannot be used: {error}") from None
