"""Node pools, and the cluster's way of scheduling."""

import re
from typing import get_args

from msgspec.structs import replace

from roust_protocol.commands import ApplyNodePool, ConfigureScheduling, DeleteNodePool
from roust_protocol.errors import Refused, quoted
from roust_protocol.model.job import JobType
from roust_protocol.model.records import POOL_NAME
from roust_protocol.model.scheduling import NodePool
from roust_protocol.reasons import some_of
from roust_server.state.changes import Change, RemoveNodePool
from roust_server.state.lookup import find_pool
from roust_server.state.pools import BUILT_IN
from roust_server.state.state import State

MAX_POOLS = 10_000


def configure(state: State, command: ConfigureScheduling) -> list[Change]:
    old = state.pools.scheduling
    if command.check_index not in (None, old.modified_index):
        raise Refused(
            f"the scheduler's configuration is at index {old.modified_index}, not {command.check_index};"
            " read it again"
        )
    preempting = tuple(
        kind for kind in get_args(JobType) if command.preempts.get(kind, kind in old.preempting)
    )
    return [replace(old, algorithm=command.algorithm or old.algorithm, preempting=preempting)]


def apply(state: State, command: ApplyNodePool) -> list[Change]:
    if not re.match(POOL_NAME, command.name):
        cure = 'use up to 128 letters, digits, "-" and "_"'
        raise Refused(f"{quoted(command.name)} cannot name a node pool; {cure}")
    _check_not_built_in(command.name, "changed")
    if command.name not in state.pools.by_name and len(state.pools.by_name) >= MAX_POOLS:
        raise Refused(f"the cluster has its limit of {MAX_POOLS:,} node pools; delete some")
    return [NodePool(command.name, command.description, command.meta, command.algorithm)]


def delete(state: State, command: DeleteNodePool) -> list[Change]:
    name = find_pool(state, command.name).name
    _check_not_built_in(name, "deleted")
    if nodes := [node.name for node in state.nodes.values() if node.fingerprint.pool == name]:
        raise Refused(f'node pool "{name}" has nodes: {some_of(nodes)}; move or purge them first')
    if jobs := [
        str(key) for key, job in state.jobs.items() if job.spec.node_pool == name and not job.is_over
    ]:
        raise Refused(f'node pool "{name}" has jobs that are not dead: {some_of(jobs)}; stop them first')
    return [RemoveNodePool(name)]


def _check_not_built_in(name: str, verb: str) -> None:
    if any(pool.name == name for pool in BUILT_IN):
        raise Refused(f'the node pool "{name}" is built in, and cannot be {verb}')
