"""Creating, describing and deleting namespaces."""

from roust_protocol.commands import ApplyNamespace, DeleteNamespace
from roust_protocol.errors import Refused, quoted
from roust_protocol.model.job import JobKey
from roust_protocol.model.records import Namespace
from roust_protocol.model.rights import NAMESPACE
from roust_protocol.reasons import some_of
from roust_server.controllers.jobs import purge
from roust_server.state.changes import Change, RemoveNamespace
from roust_server.state.lookup import find_namespace
from roust_server.state.state import State

MAX_NAMESPACES = 10_000


def apply(state: State, command: ApplyNamespace) -> list[Change]:
    if not NAMESPACE.fullmatch(command.name):
        raise Refused(
            f'{quoted(command.name)} cannot name a namespace; use up to 128 letters, digits and "-"'
        )
    if command.name not in state.namespaces and len(state.namespaces) >= MAX_NAMESPACES:
        raise Refused(f"the cluster has its limit of {MAX_NAMESPACES:,} namespaces; delete some")
    return [Namespace(command.name, command.description, command.meta)]


def delete(state: State, command: DeleteNamespace, now: float) -> list[Change]:
    name = find_namespace(state, command.name).name
    if name == "default":
        raise Refused('the namespace "default" cannot be deleted')
    jobs = [state.jobs[JobKey(name, job)] for job in state.job_ids.get(name, ())]
    if in_use := [job.head.key.id for job in jobs if not job.is_over]:
        raise Refused(f'namespace "{name}" has jobs that are not dead: {some_of(in_use)}; stop them first')
    return [*(change for job in jobs for change in purge(state, job, now)), RemoveNamespace(name)]
