"""No node is overcommitted, going by the processes that it really had at once."""

from tests.chaos.history import grouped


def no_node_is_overcommitted(history):
    for run, together in _starts(history):
        cpu, memory = sum(each.cpu for each in together), sum(each.memory for each in together)
        if cpu > history.cpu or memory > history.memory:
            yield run.started, f"{run} made it {cpu} MHz and {memory} MB: {', '.join(map(str, together))}"


def no_alloc_runs_twice_at_once(history):
    for run, together in _starts(history):
        if sum(each.alloc == run.alloc for each in together) > 1:
            yield run.started, f"{run} started beside itself"


def _starts(history):
    """Each run, with all that its node ran at that moment."""
    for runs in grouped(history.runs, lambda run: run.node).values():
        together = []
        for run in sorted(runs, key=lambda run: run.started):
            together = [other for other in together if other.ended > run.started] + [run]
            yield run, together
