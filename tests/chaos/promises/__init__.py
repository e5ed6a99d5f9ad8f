"""The promises of docs/architecture.md, as far as they can be judged from outside.

A check reads a history, and yields (when, what) for each breach. Reads lag the truth, so each check gives the
cluster the benefit of the time between a question and its answer.
"""

from tests.chaos.promises import acknowledged, batch, daemons, limits, outages, room, settling, turns

CHECKS = [
    acknowledged.versions_follow_on,
    acknowledged.reads_show_jobs,
    acknowledged.reads_show_drains,
    acknowledged.every_server_holds_the_log,
    room.no_node_is_overcommitted,
    room.no_alloc_runs_twice_at_once,
    batch.success_is_final,
    batch.success_is_real,
    limits.stops_keep_to_their_limits,
    turns.one_turn_at_a_time,
    turns.evictions_wait_their_turn,
    outages.only_silent_nodes_go_down,
    outages.tasks_stop_only_for_a_cause,
    settling.it_settles,
    settling.nothing_keeps_moving,
    daemons.none_logs_a_traceback,
    daemons.none_exits_by_itself,
]


def breaches(history):
    """(when, the check's name, what), in order of time."""
    return sorted((at, check.__name__, what) for check in CHECKS for at, what in check(history))
