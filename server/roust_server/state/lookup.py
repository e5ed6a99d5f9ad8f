"""Finding records by the names that users give them."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TypeVar

from roust_protocol.errors import NotFound, Refused, did_you_mean
from roust_protocol.model.job import Group, Job, JobKey
from roust_protocol.model.members import Server, Token
from roust_protocol.model.records import Alloc, Evaluation, Node
from roust_server.state.job_state import JobState
from roust_server.state.state import State

Identified = TypeVar("Identified", Alloc, Evaluation)

_SUGGESTION_POOL = 1000  # comparing a typo with every name would stall the leader


def find_job(state: State, key: JobKey) -> JobState:
    if job := state.jobs.get(key):
        return job
    neighbours = (known.id for known in state.jobs if known.namespace == key.namespace)
    raise _missing("job", key.id, neighbours, "`roust job status` lists them")


def find_node(state: State, name: str) -> Node:
    if node := state.nodes.get(name):
        return node
    raise _missing("node", name, state.nodes, "`roust node status` lists them")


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


def find_alloc(state: State, namespace: str, name: str) -> Alloc:
    """By id, the start of an id, `job[index]` or `job.group[index]`."""
    if slot := re.fullmatch(r"(.+)\[([0-9]{1,9})\]", name):
        matches = _newest_in_slot(state, namespace, slot[1], int(slot[2]))
    else:
        matches = [state.allocs[name]] if name in state.allocs else state.allocs_starting_with(name)
    return _only("alloc", name, [a for a in matches if not a.purged and a.job.namespace == namespace])


def find_evaluation(state: State, namespace: str, name: str) -> Evaluation:
    known = state.evaluations
    matches = [known[name]] if name in known else [e for e in known.values() if e.id.startswith(name)]
    return _only("evaluation", name, [e for e in matches if e.job.namespace == namespace])


def _newest_in_slot(state: State, namespace: str, stem: str, index: int) -> list[Alloc]:
    """Job ids and group names may both hold dots, so every split is tried."""
    newest = []
    for cut in (len(stem), *(dot.start() for dot in re.finditer(r"\.", stem))):
        job = state.jobs.get(JobKey(namespace, stem[:cut]))
        for name, group in job.groups.items() if job else ():
            if stem[cut + 1 :] in ("", name) and (
                alloc := group.filled.get(index) or group.retired.get(index)
            ):
                newest.append(alloc)
    return sorted(newest, key=lambda alloc: alloc.id)


def _only(kind: str, name: str, matches: Sequence[Identified]) -> Identified:
    if not matches:
        raise NotFound(f'{kind} "{name}" not found; `roust job status JOB` lists a job\'s {kind}s')
    if len(matches) > 1:
        examples = ", ".join(match.id[:8] for match in matches[:5])
        raise Refused(f'"{name}" matches {len(matches)} {kind}s, such as {examples}; give one of their ids')
    return matches[0]


def _position(kind: str, name: str, names: list[str], owner: str) -> int:
    if name in names:
        return names.index(name)
    if not name and len(names) == 1:
        return 0
    choices = f"choose from {', '.join(names)}"
    if not name:
        raise Refused(f"{owner} has several {kind}s; {choices}")
    raise NotFound(f'{owner} has no {kind} "{name}"; {did_you_mean(name, names) or choices}')


def _missing(kind: str, name: str, known: Iterable[str], cure: str) -> NotFound:
    return NotFound(
        f'{kind} "{name}" not found; {did_you_mean(name, islice(known, _SUGGESTION_POOL)) or cure}'
    )
