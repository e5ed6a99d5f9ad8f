"""Nothing acknowledged is lost, and a command acts once."""

from bisect import bisect_left
from math import inf

from tests.chaos.history import grouped


def versions_follow_on(history):
    """Each run or scale is a change, by the job's only operator. So a lost one shows as a reused version."""
    for job, commands in history.job_commands().items():
        version, in_doubt = -1, 0
        for command in commands:
            in_doubt += command.result == "unknown"  # it may land at any time
            if not command.acknowledged or command.kind == "stop":
                continue
            if not version < command.version <= version + 1 + in_doubt:
                yield command.answered, f"{job} went from version {version} to {command.version}"
            elif command.unchanged and not in_doubt:
                yield command.answered, f"version {command.version} of {job} was there before its answer"
            version = command.version


def reads_show_jobs(history):
    for job, commands in history.job_commands().items():
        acknowledged = [command for command in commands if command.acknowledged]
        collectable = _collectable_from(history, job, commands)
        for read, last in _reads_after(history.job_reads, acknowledged):
            if (seen := read.jobs.get(job)) is None:
                if read.answered < collectable:
                    yield read.answered, f"{job} is gone"
                break
            if not _shows(seen, last):
                yield read.answered, f"{job} reads as {seen}, after {last}"
                break


def reads_show_drains(history):
    for node, commands in history.node_commands().items():
        if any(command.result == "unknown" for command in commands):  # it may land at any time
            commands = commands[: [command.result for command in commands].index("unknown") + 1]
        next_sent = [command.sent for command in commands]
        for read, last in _reads_after(history.node_reads, [c for c in commands if c.acknowledged]):
            overtaken = bisect_left(next_sent, read.answered) > bisect_left(next_sent, last.answered)
            seen = read.nodes.get(node)
            if not overtaken and (seen is None or seen.eligible != (last.kind == "cancel")):
                yield read.answered, f"{node} reads as {seen}, after a {last.kind}"
                break


def every_server_holds_the_log(history):
    for server, end in history.copy_ends.items():
        if end < max(history.log_end, 1):
            yield (
                history.settled,
                f"{server}'s copy of the log ends at {end}, and another's at {history.log_end}",
            )


def _reads_after(reads, commands):
    """Each read, with the last of the commands that was answered before it was asked."""
    answers = [command.answered for command in commands]
    for read in reads:
        if known := bisect_left(answers, read.asked):
            yield read, commands[known - 1]


def _shows(seen, command):
    if command.kind == "stop":
        return seen.stopped
    if seen.version == command.version:
        return seen.stopped or seen.count == command.count
    return seen.version > command.version


def _collectable_from(history, job, commands):
    if history.policies[job].type == "service":
        over = min((command.sent for command in commands if command.kind == "stop"), default=inf)
    else:
        count = max((command.count for command in commands if command.acknowledged), default=0)
        slots = grouped((run for run in history.runs if run.job == job), lambda run: run.index)
        over = max((min((r.succeeded for r in slots[i]), default=inf) for i in range(count)), default=inf)
    return over + history.timings.keep_jobs
