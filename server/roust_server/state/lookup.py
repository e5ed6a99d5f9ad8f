"""Finding records by the names that users give them."""

import re
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import NamedTuple, TypeVar

from roust_protocol.errors import NotFound, Refused, did_you_mean, quoted
from roust_protocol.model.job import Group, Job, JobKey
from roust_protocol.model.members import Server, Token
from roust_protocol.model.records import Alloc, Evaluation, JobVersion, Namespace, Node
from roust_protocol.model.rights import EVERY_NAMESPACE, JobCapability, Rights
from roust_protocol.model.scheduling import NodePool
from roust_server.state.catalogue import Catalogue
from roust_server.state.job_state import JobState
from roust_server.state.state import State

Identified = TypeVar("Identified", Alloc, Evaluation, JobVersion)

SHORT_ID = 8  # characters
_SUGGESTION_POOL = 200  # comparing a typo with every name would stall the leader
_MOST_CANDIDATES = 10_000  # for the start of an id
_NO_RIGHTS = Rights()


class Scope(NamedTuple):
    """One namespace, or as "*" all those in which the rights have the capability."""

    namespace: str
    rights: Rights = _NO_RIGHTS
    capability: JobCapability = "read-job"

    def covers(self, namespace: str) -> bool:
        if self.namespace == EVERY_NAMESPACE:
            return self.rights.allow(self.capability, namespace)
        return namespace == self.namespace


def find_namespace(state: State, name: str) -> Namespace:
    """It suggests no other, since the asker may have no right to know of it."""
    if namespace := state.namespaces.get(name):
        return namespace
    raise NotFound(f"namespace {quoted(name)} not found; `roust namespace list` lists them", "namespace")


def find_pool(state: State, name: str) -> NodePool:
    if pool := state.pools.by_name.get(name):
        return pool
    raise NotFound(f"node pool {quoted(name)} not found; `roust node pool list` lists them", "node pool")


def find_job(state: State, key: JobKey, rights: Rights | None = None) -> JobState:
    """It suggests others only to rights that could list them."""
    if job := state.jobs.get(key):
        return job
    neighbours: Iterable[str] = ()
    if rights and rights.allow("list-jobs", key.namespace) and (ids := state.job_ids.get(key.namespace)):
        centred = min(ids.bisect_left(key.id) - _SUGGESTION_POOL // 2, len(ids) - _SUGGESTION_POOL)
        neighbours = ids.islice(max(0, centred))
    raise _missing("job", key.id, neighbours, "`roust job status` lists them")


def find_version(job: JobState, number: int | None) -> JobVersion:
    if version := job.current if number is None else job.versions.get(number):
        return version
    raise NotFound(
        f'job "{job.head.key}" has no version {number}; `roust job history` lists those it keeps', "version"
    )


def find_node(state: State, name: str, shortest: int = SHORT_ID) -> Node:
    """By name, or by so much of its id. A mistyped name such as `db1` must not change another node."""
    if node := state.nodes.get(name):
        return node
    ids = takewhile(lambda known: known.startswith(name), state.node_names.irange(name))
    names = [state.node_names[known] for known in islice(ids, 5)] if len(name) >= shortest else []
    if not names:
        raise _missing("node", name, state.nodes, "`roust node status` lists them")
    if len(names) > 1:
        raise Refused(f'"{name}" starts the ids of several nodes, such as {", ".join(names)}; give a name')
    return state.nodes[names[0]]


def find_token(state: State, name: str) -> Token:
    if token := state.members.token_named(name):
        return token
    names = (token.name for token in state.members.tokens.values())
    raise _missing("token", name, names, "`roust token list` lists them")


def find_server(state: State, name: str) -> Server:
    if server := state.members.servers.get(name):
        return server
    raise _missing("server", name, state.members.servers, "`roust cluster status` lists them")


def find_group(job: Job, name: str) -> Group:
    return job.groups[_position("group", name, [group.name for group in job.groups], f'job "{job.id}"')]


def find_task(state: State, alloc: Alloc, name: str) -> str:
    names = [task.name for task in group_of(state, alloc).tasks]
    return names[_position("task", name, names, alloc.name)]


def group_of(state: State, alloc: Alloc) -> Group:
    """The group as the alloc runs it, which may not be as the job now has it."""
    group = state.jobs[alloc.job].versions[alloc.version].spec.group(alloc.group)
    assert group, f"{alloc.name} outlived its version"
    return group


def find_alloc(state: State, namespace: str, name: str, rights: Rights = _NO_RIGHTS) -> Alloc:
    """By id, the start of an id, `job[index]` or `job.group[index]`. Rights are for the namespace "*"."""
    if slot := re.fullmatch(r"(.+)\[([0-9]{1,9})\]", name):
        allocs = _newest_in_slot(state, namespace, slot[1], int(slot[2]))
    else:
        allocs = [state.allocs[found] for found in _ids(state.alloc_catalogue, name)] if name else []
    scope = Scope(namespace, rights)
    return _only("alloc", name, {a.id: a for a in allocs if not a.purged and scope.covers(a.job.namespace)})


def find_evaluation(state: State, scope: Scope, name: str) -> Evaluation:
    found = map(state.evaluations.__getitem__, _ids(state.evaluation_catalogue, name))
    return _only("evaluation", name, {e.id: e for e in found if scope.covers(e.job.namespace)})


def find_rollout(state: State, scope: Scope, name: str) -> JobVersion:
    found = {rollout: state.rollouts[rollout] for rollout in _ids(state.rollout_catalogue, name)}
    return _only("rollout", name, {key: v for key, v in found.items() if scope.covers(v.spec.namespace)})


def _ids(catalogue: Catalogue, prefix: str) -> list[str]:
    ids = list(islice(catalogue.by_id(prefix), _MOST_CANDIDATES))
    if len(ids) == _MOST_CANDIDATES:
        raise Refused(f'"{prefix}" starts too many ids; give more of it')
    return ids


def _newest_in_slot(state: State, namespace: str, stem: str, index: int) -> list[Alloc]:
    """Job ids and group names may both hold dots, so every split is tried."""
    newest: list[Alloc] = []
    for cut in (len(stem), *(dot.start() for dot in re.finditer(r"\.", stem))):
        job = state.jobs.get(JobKey(namespace, stem[:cut]))
        for name, group in job.groups.items() if job else ():
            if stem[cut + 1 :] not in ("", name):
                continue
            if job and job.spec.per_node:  # its allocs all have one name
                newest += (alloc for alloc in group.filled.values() if alloc.index == index)
            elif alloc := group.filled.get(index) or group.retired.get(index):
                newest.append(alloc)
    return sorted(newest, key=lambda alloc: alloc.id)


def _only(kind: str, name: str, matches: dict[str, Identified]) -> Identified:
    if not matches:
        raise NotFound(f'{kind} "{name}" not found; `roust job status JOB` lists a job\'s {kind}s', kind)
    if len(matches) > 1:
        examples = ", ".join(match[:SHORT_ID] for match in islice(matches, 5))
        raise Refused(f'"{name}" matches {len(matches)} {kind}s, such as {examples}; give one of their ids')
    return next(iter(matches.values()))


def _position(kind: str, name: str, names: list[str], owner: str) -> int:
    if name in names:
        return names.index(name)
    if not name and len(names) == 1:
        return 0
    choices = f"choose from {', '.join(names)}"
    if not name:
        raise Refused(f"{owner} has several {kind}s; {choices}")
    raise NotFound(f'{owner} has no {kind} "{name}"; {did_you_mean(name, names) or choices}', kind)


def _missing(kind: str, name: str, known: Iterable[str], cure: str) -> NotFound:
    return NotFound(
        f'{kind} "{name}" not found; {did_you_mean(name, islice(known, _SUGGESTION_POOL)) or cure}', kind
    )
