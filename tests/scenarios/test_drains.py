import itertools

import msgspec
import pytest
from msgspec.structs import replace

from roust import Job, Migrate, Refused
from roust_protocol import queries
from roust_protocol.commands import DrainNode
from roust_protocol.model.rights import Rights
from roust_server.log.lock import LockValue
from roust_server.queries.answers import answer
from tests.sim.cluster import OPERATOR
from tests.sim.jobs import batch, group, service, task


def turns(sim):
    return [(drain.node, drain.turn) for drain in sim.client.drains()]


def waits(sim, node):
    return [str(wait) for wait in sim.client.node(node).drain.waits]


def lock(sim):
    value = msgspec.json.decode(sim.storage.locks["default"][0], type=LockValue)
    return value.epoch, list(value.holders)


def given_one_alloc_on_each(sim, *nodes):
    """Each of its own job, so that only the lock keeps their drains apart."""
    for node in nodes:
        sim.join(node, memory=1000)
        sim.client.run_job(service(f"on-{node}", memory=900))
    sim.join("spare")
    sim.settle()


def test_a_drain_moves_a_group_at_the_pace_of_migrate(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 5, migrate=Migrate(max_parallel=2, min_healthy_time=4)))
    sim.join("n2")
    sim.settle()

    began = sim.now
    sim.client.drain_node("n1")
    assert not sim.client.node("n1").node.eligible
    sim.settle()
    assert [round(task.stop_sent - began) for task in sim.ever_ran("web")[:5]] == [0, 0, 4, 4, 8]
    assert [task.node for task in sim.running()] == ["n2"] * 5
    view = sim.client.node("n1")
    assert view.node.drained_at and not view.node.eligible and not view.drain


def test_nodes_drain_in_turn_and_a_turn_lasts_until_its_groups_recover(sim):
    given_one_alloc_on_each(sim, "n1", "n2", "n3")
    began = sim.now
    for node in ("n2", "n3", "n1"):
        sim.client.drain_node(node)
    sim.run_for(5)

    assert turns(sim) == [("n2", "held"), ("n3", "queued"), ("n1", "queued")]
    assert lock(sim) == (1, ["n2"])
    assert sim.client.node("n2").node.drained_at
    assert waits(sim, "n2") == ["waiting for on-n2.g to recover: 0 of 1 healthy"]
    assert waits(sim, "n1") == ["number 2 in the queue; n2 has the turn"]
    assert not any(view.node.eligible for view in sim.client.nodes() if view.drain)

    sim.settle()
    assert [round(sim.ever_ran(f"on-{n}")[0].stop_sent - began) for n in ("n2", "n3", "n1")] == [0, 10, 20]
    assert (turns(sim), lock(sim)) == ([], (1, []))


def test_a_drain_keeps_its_pace_and_its_turn_when_the_leader_dies(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 2))
    sim.join("n2", "n3")
    sim.settle()

    began = sim.now
    sim.client.drain_node("n1")
    sim.client.drain_node("n3")
    sim.run_until(lambda: sim.allocs("web", node="n2"))
    sim.kill(sim.leader)
    sim.run_for(5)
    assert (turns(sim), lock(sim)) == ([("n1", "held"), ("n3", "queued")], (2, ["n1"]))

    sim.settle()
    assert [line for line in sim.story("web", since=began) if "stopped" in line or "healthy" in line] == [
        "web.g[0] stopped on n1: alloc is being migrated off n1",
        "web.g[0] healthy on n2",
        "web.g[1] stopped on n1: alloc is being migrated off n1",
        "web.g[1] healthy on n2",
    ]


@pytest.mark.parametrize("step", ["append landed", "before lock", "lock sent", "lock landed"])
def test_a_leader_that_dies_while_taking_the_lock_leaves_one_holder(sim, step):
    given_one_alloc_on_each(sim, "n1", "n2")
    leader = sim.leader
    sim.processes[leader].trap = (step, 0, lambda: sim.kill(leader))
    sim.client.drain_node("n1")
    sim.client.drain_node("n2")
    sim.run_for(5)
    assert (turns(sim), lock(sim)) == ([("n1", "held"), ("n2", "queued")], (2, ["n1"]))


def test_nothing_is_evicted_until_the_lock_is_written(sim):
    given_one_alloc_on_each(sim, "n1")
    sim.storage.locks_down = True
    sim.client.drain_node("n1")
    sim.run_for(20)
    assert waits(sim, "n1") == ["taking the drain lock"] and sim.running("on-n1")[0].node == "n1"
    sim.storage.locks_down = False
    sim.settle()
    assert sim.running("on-n1")[0].node == "spare"


def test_a_leader_that_finds_a_higher_epoch_in_the_lock_steps_down(sim):
    given_one_alloc_on_each(sim, "n1")
    sim.storage.locks["default"] = (msgspec.json.encode(LockValue(2, {})), 9)
    sim.client.drain_node("n1")
    sim.run_for(5)
    assert sim.truth.cluster.epoch == 2 and lock(sim) == (2, ["n1"])


@pytest.mark.parametrize("spare_nodes", [["n2"], []])
def test_a_drain_is_complete_only_when_its_processes_have_exited(sim, spare_nodes):
    sim.join("n1")
    sim.client.run_job(service("web", tasks=(task(env={"STOP": 30}, kill_timeout=60),)))
    sim.join(*spare_nodes)
    sim.settle()
    sim.client.drain_node("n1")
    sim.run_for(29)
    assert sim.client.node("n1").node.drained_at is None
    assert "waiting for 1 alloc of web.g to exit" in waits(sim, "n1")
    sim.run_for(2)
    assert sim.client.node("n1").node.drained_at and not sim.machines["n1"].running


def test_a_holder_that_needs_a_queued_nodes_room_names_it_and_time_frees_nothing(sim):
    sim.join("n1", "n2")
    sim.client.run_job(service("web", 2))
    sim.settle()
    sim.operator.spawn(sim.async_client.drain_node("n1"))
    sim.client.drain_node("n2")
    sim.run_for(2 * 3600)

    assert turns(sim) == [("n1", "held"), ("n2", "queued")]
    assert waits(sim, "n1")[-1].startswith("web.g needs the room on n2, which is queued to drain")
    sim.client.cancel_drain("n2")
    sim.settle()
    assert [task.node for task in sim.running()] == ["n2", "n2"] and not turns(sim)


@pytest.mark.parametrize(("options", "passes_at"), [({"force": True}, 0), ({"deadline": 30}, 30)])
def test_only_force_or_an_expired_deadline_passes_the_queue(sim, options, passes_at):
    sim.join("n1")
    sim.client.run_job(service("slow", migrate=Migrate(min_healthy_time=100)))
    sim.client.set_eligibility("n1", False)
    sim.join("n2")
    sim.client.run_job(service("web", 3))
    sim.join("n3")
    sim.settle()

    sim.client.drain_node("n1")
    began = sim.now
    sim.client.drain_node("n2", **options)
    sim.run_for(50)
    assert [round(task.stop_sent - began) for task in sim.ever_ran("web")[:3]] == [passes_at] * 3
    assert turns(sim) == [("n1", "held")]


@pytest.mark.parametrize("how", ["cancel", "release", "purge"])
def test_the_operator_can_end_a_turn(sim, how):
    given_one_alloc_on_each(sim, "n1", "n2")
    sim.client.drain_node("n1")
    sim.client.drain_node("n2")
    sim.run_for(1)
    with pytest.raises(Refused, match="n1 is draining"):
        sim.client.set_eligibility("n1", True)

    if how == "purge":
        sim.client.purge_node("n1")
    else:
        sim.client.cancel_drain("n1", keep_ineligible=how == "release")
        assert sim.client.node("n1").node.eligible == (how == "cancel")
    sim.run_for(0.1)
    assert (turns(sim), lock(sim)) == ([("n2", "held")], (1, ["n2"]))


def test_cancelling_a_drain_leaves_what_has_not_moved(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 3))
    sim.join("n2")
    sim.settle()
    sim.client.drain_node("n1")
    sim.run_for(5)
    sim.client.cancel_drain("n1")
    sim.settle()
    assert sorted(task.node for task in sim.running()) == ["n1", "n1", "n2"] and not sim.waits("web")


def test_each_group_has_its_own_pace(sim):
    sim.join("n1")
    sim.client.run_job(Job(id="app", groups=(group("a", 2), group("b", 2, migrate=Migrate(max_parallel=2)))))
    sim.join("n2")
    sim.settle()
    sim.client.drain_node("n1")
    sim.run_for(5)
    assert [task.name for task in sim.machines["n1"].running.values()] == ["app.a[1]"]


def test_a_drain_and_an_update_share_one_allowance(sim):
    sim.join("n1", "n2", "n3")
    sim.client.run_job(service("web", 6))
    sim.settle()
    sim.client.run_job(service("web", 6, env={"V": 2}))
    sim.client.drain_node("n3")
    sim.settle()
    stops = sorted(task.stop_sent for task in sim.ever_ran("web") if task.stop_sent)
    assert all(later - earlier > 10 for earlier, later in itertools.pairwise(stops))
    assert len(stops) == 6 and not sim.machines["n3"].running


def test_when_a_draining_node_dies_only_what_was_staying_is_lost(sim):
    sim.join("n1")
    sim.client.run_job(service("web", 2, env={"STOP": 4}))
    sim.join("n2")
    sim.settle()
    sim.client.drain_node("n1")
    sim.run_for(1)
    sim.cut_power("n1")
    sim.settle()

    assert [(a.status, str(a.stopped_because)) for a in sim.allocs("web", node="n1")] == [
        ("complete", "alloc is being migrated off n1"),
        ("lost", "contact with n1 was lost"),
    ]
    assert [task.node for task in sim.running()] == ["n2", "n2"] and not turns(sim)


def test_an_alloc_warming_up_elsewhere_does_not_end_the_turn_for_the_one_that_moved(sim):
    sim.join("n1", "n2", "n3")
    sim.client.run_job(service("web", 3))
    sim.settle()
    sim.client.stop_alloc("web[2]")
    sim.run_for(1)
    sim.client.drain_node(next(node for node in ("n1", "n2") if len(sim.machines[node].running) == 1))
    sim.run_until(lambda: not sim.truth.drains)
    assert sim.client.job("web").groups["g"].healthy == 3


def test_a_job_that_never_was_healthy_does_not_hold_the_turn(sim):
    sim.join("n1")
    sim.client.run_job(service("broken", env={"RUN": 5, "EXIT": 1}))
    sim.join("n2", "n3")
    sim.client.drain_node("n1")
    sim.client.drain_node("n3")
    sim.run_for(10)
    assert not turns(sim)


def test_a_job_that_the_drain_broke_holds_the_turn(sim):
    given_one_alloc_on_each(sim, "n1")
    sim.machines["spare"].broken = True
    sim.client.drain_node("n1")
    sim.run_for(600)
    assert turns(sim) == [("n1", "held")]


def test_the_queue_waits_for_a_forced_drain(sim):
    sim.join("n1")
    sim.client.run_job(service("web", env={"STOP": 4}))
    sim.join("n2", "n3")
    sim.client.drain_node("n1", force=True)
    sim.client.drain_node("n3")
    sim.run_for(3)
    assert waits(sim, "n3") == ["number 1 in the queue; n1 has the turn"]
    sim.run_for(2)
    assert not turns(sim)


def test_a_drain_names_only_the_jobs_that_the_asker_may_read(sim):
    sim.join("n1")
    sim.client.run_job(service("mine"))
    sim.client.apply_namespace("theirs")
    sim.client.run_job(replace(service("payroll"), namespace="theirs"))
    sim.settle()
    sim.client.drain_node("n1")
    sim.settle()
    asker = replace(OPERATOR, rights=Rights.parse(["node-read", "read-job"]))
    for query in (queries.ListDrains(), queries.ListNodes(), queries.GetNode("n1")):
        assert "payroll" in repr(answer(sim.truth, query, OPERATOR, 0))
        seen = repr(answer(sim.truth, query, asker, 0))
        assert "payroll" not in seen and "mine" in seen and seen.count("Hidden") == 1


def test_a_node_remembers_its_last_drain(sim):
    def last():
        note = sim.client.node("n1").node.last_drain
        return note.status, note.meta, note.asked_by, note.started_at < note.updated_at

    sim.join("n1")
    sim.client.run_job(batch("work", takes=30))
    ada = sim.client_with("node-write")
    sim.client.call(DrainNode("n1", meta={"message": "a new disk"}), object)
    assert last() == ("draining", {"message": "a new disk"}, "operator", False)
    ada.drain_node("n1", deadline=600)
    assert last() == ("draining", {"message": "a new disk"}, "token-1", True)
    sim.client.cancel_drain("n1")
    assert last() == ("canceled", {"message": "a new disk"}, "operator", True)
    ada.drain_node("n1")
    sim.run_for(40)
    sim.client.cancel_drain("n1")
    assert last() == ("complete", {}, "token-1", True)


def test_a_turn_does_not_wait_for_a_job_that_was_stopped_and_is_now_held_for_another(sim):
    sim.join("n1")
    sim.client.run_job(service("web", env={"STOP": 4}))
    sim.settle()
    sim.client.drain_node("n1")
    sim.run_for(1)
    sim.client.stop_job("web")
    sim.client.run_job(replace(service("web"), after=("database",)))
    sim.settle()
    assert sim.client.drains() == []
