"""A task's environment, and the `${...}` references that it and the task's config may hold."""

import re
from collections import ChainMap
from collections.abc import Mapping

from roust_agent.folders import TaskFolders
from roust_agent.granted import resource_variables
from roust_protocol.errors import RoustError, did_you_mean, quoted
from roust_protocol.model.inventory import Inventory
from roust_protocol.model.job import Task
from roust_protocol.model.references import REFERENCE
from roust_protocol.model.resource_rules import as_variable
from roust_protocol.node_messages import Assignment

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_MOST_FILLED_IN = 131_071  # Linux takes no longer argument or variable


def task_environment(
    assignment: Assignment, task: Task, folders: TaskFolders, node: dict[str, str], inventory: Inventory
) -> dict[str, str]:
    """Nothing in it comes from the agent's own environment."""
    job, group = assignment.job, assignment.job.groups[0]
    env = {
        "PATH": PATH,
        "HOME": str(folders.task),
        "TMPDIR": str(folders.task / "tmp"),
        "NOMAD_ALLOC_DIR": str(folders.shared),
        "NOMAD_TASK_DIR": str(folders.task / "local"),
        "NOMAD_SECRETS_DIR": str(folders.task / "secrets"),
        "NOMAD_ALLOC_ID": assignment.id,
        "NOMAD_SHORT_ALLOC_ID": assignment.id[:8],
        "NOMAD_ALLOC_NAME": f"{job.id}.{group.name}[{assignment.index}]",
        "NOMAD_ALLOC_INDEX": str(assignment.index),
        "NOMAD_TASK_NAME": task.name,
        "NOMAD_GROUP_NAME": group.name,
        "NOMAD_JOB_ID": job.id,
        "NOMAD_JOB_NAME": job.name or job.id,
        "NOMAD_NAMESPACE": job.namespace,
        "NOMAD_REGION": job.region,
        "NOMAD_DC": node["node.datacenter"],
        **({"NOMAD_JOB_PARENT_ID": job.parent} if job.parent else {}),
        **resource_variables(task, assignment.grant, inventory),
    }
    known = ChainMap(env, node)
    for key, value in job.meta_of(group, task).items():
        name = as_variable(key)
        env[f"NOMAD_META_{name}"] = env[f"NOMAD_META_{name.upper()}"] = interpolate(value, known)
    # A value may use the task's other variables; its own name means what it would otherwise have been.
    siblings = {key: interpolate(value, known) for key, value in task.env.items()}
    return env | {
        key: interpolate(value, ChainMap({key: env.get(key, f"${{{key}}}")}, siblings, known))
        for key, value in task.env.items()
    }


def interpolate(text: str, variables: Mapping[str, str], *, strict: bool = False) -> str:
    """An unknown name stays as text, for a shell to expand, and `$${name}` gives `${name}`.

    If strict, an unknown name of the node's is an error, since no shell could mean it.
    """
    filled_in = 0

    def value(reference: re.Match[str]) -> str:
        nonlocal filled_in
        escaped, name = reference[1], reference[2].removeprefix("env.")
        if escaped:
            return reference[0][1:]
        if strict and name not in variables and name.startswith(("attr.", "meta.", "node.")):
            cure = did_you_mean(name, variables) or "`roust node status NODE` lists what it has"
            raise RoustError(f"this node has no ${{{name}}}; {cure}")
        if (filled_in := filled_in + len(variables.get(name, ""))) > _MOST_FILLED_IN:
            cause = f"the variables in {quoted(text)} come to more than {_MOST_FILLED_IN} characters"
            raise RoustError(f"{cause}; pass so much in a file")
        return variables.get(name, reference[0])

    return REFERENCE.sub(value, text)
