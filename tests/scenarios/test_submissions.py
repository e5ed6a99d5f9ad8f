import pytest

from roust import NotFound, Refused
from roust_protocol.commands import RunJob, ScaleJob
from roust_protocol.errors import Conflict
from roust_protocol.model.job import Job, JobKey
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import JobSource
from tests.sim.jobs import group, service

SOURCE = JobSource('job "web" {} # as written', "hcl2", {"a": "1"}, "b = 2")


def obey(sim, command):
    return sim.client.call(command, Outcome)[0]


def test_a_check_index_lets_only_the_expected_version_be_replaced(sim):
    def conflict(index, count):
        with pytest.raises(Conflict) as error:
            sim.client.run_job(service("web", count), check_index=index)
        return str(error.value), error.value.actual

    assert conflict(7, 1) == ("Enforcing job modify index 7: job does not exist", 0)
    index = sim.client.run_job(service("web"), check_index=0).job_index
    assert conflict(0, 1) == ("Enforcing job modify index 0: job already exists", index)
    words = f"Enforcing job modify index 99: job exists with conflicting job modify index: {index}"
    assert conflict(99, 2) == (words, index)
    assert sim.client.run_job(service("web", 2), check_index=index).version == 1
    with pytest.raises(Conflict):
        sim.client.scale_job("web", 3, check_index=index)
    assert sim.client.job("web").groups["g"].desired == 2


def test_a_deploy_from_before_a_stop_does_not_undo_it(sim):
    before = sim.client.run_job(service("web")).job_index
    after = sim.client.stop_job("web").job_index

    with pytest.raises(Conflict):
        sim.client.run_job(service("web"), check_index=before)

    assert sim.client.job("web").check_index == after
    again = sim.client.run_job(service("web"), check_index=after)
    assert sim.client.job("web").check_index == again.job_index > after


def test_preserved_counts_are_those_of_the_groups_that_the_job_has(sim):
    sim.client.run_job(service("web"))
    obey(sim, ScaleJob(JobKey("default", "web"), "", 5, "a busy day"))
    assert sim.client.run_job(service("web"), preserve_counts=True).unchanged
    sim.client.run_job(Job(id="web", groups=(group("g", 1), group("new", 2))), preserve_counts=True)
    assert {name: g.desired for name, g in sim.client.job("web").groups.items()} == {"g": 5, "new": 2}
    assert [v.message for v in sim.client.job_versions("web")] == ["", "a busy day", ""]


def test_a_revert_runs_an_old_version_as_a_new_one_with_its_source(sim):
    sim.join("n1")
    obey(sim, RunJob(service("web", env={"V": 0}), source=SOURCE))
    sim.client.run_job(service("web", env={"V": 1}))
    sim.settle()
    for version, prior, refusal in (
        (1, None, "already"),
        (0, 0, "at version 1, not 0"),
        (9, None, "no version 9"),
    ):
        with pytest.raises((Refused, NotFound), match=refusal):
            sim.client.revert_job("web", version, prior_version=prior)

    assert sim.client.revert_job("web", 0, prior_version=1).version == 2
    sim.settle()
    assert [task.launch.task.env for task in sim.running("web")] == [{"V": "0"}]
    assert sim.client.job_source("web") == sim.client.job_source("web", 0) == SOURCE
    with pytest.raises(NotFound, match="no source"):
        sim.client.job_source("web", 1)
    assert sim.client.job_source("web", sim.client.scale_job("web", 2).version) == SOURCE


def test_a_version_that_a_node_reported_is_never_reverted_to(sim):
    sim.join("n1")
    backup = sim.client.backup()
    sim.client.run_job(service("web"))
    sim.settle()
    sim.restore(backup)
    sim.run_until(lambda: not sim.truth.cluster.recovering)
    with pytest.raises(Refused, match="pieced together"):
        sim.client.revert_job("web", 0)


def test_a_source_is_sent_only_to_who_asks_for_it(sim):
    sent, check = [], sim.network.on_send
    sim.network.on_send = lambda link, *message: (
        sent.append((link.process.name, message[1])),
        check(link, *message),
    )
    sim.join("n1")
    obey(sim, RunJob(service("web"), source=SOURCE))
    sim.settle()
    assert sim.client.jobs() and sim.client.job_versions("web") and sim.client.job_detail("web")
    assert [sender for sender, data in sent if b"as written" in data] == ["operator"]


def test_a_new_comment_replaces_the_source_and_makes_no_version(sim):
    obey(sim, RunJob(service("web"), source=SOURCE))
    assert obey(sim, RunJob(service("web"), source=JobSource("reworded"))).unchanged
    assert sim.client.job_source("web", 0).text == "reworded"


def test_an_evaluation_can_be_had_of_a_job_that_is_unchanged(sim):
    sim.join("n1")
    sim.client.run_job(service("web"))
    sim.settle()
    assert sim.client.run_job(service("web")).evaluation == ""
    for outcome in (obey(sim, RunJob(service("web"), always_evaluate=True)), sim.client.evaluate_job("web")):
        evaluation = sim.client.evaluation(outcome.evaluation)
        assert (evaluation.status, evaluation.placed, evaluation.rollout) == ("complete", 0, "")
        assert (outcome.version, evaluation.job_index) == (0, outcome.job_index)


def test_a_recovering_cluster_answers_queries_and_moves_no_work(sim):
    sim.join("n1")
    sim.client.apply_namespace("spare")
    sim.client.run_job(service("web"))
    sim.client.scale_job("web", 2)
    sim.client.recover()
    for method, *arguments in (
        ("revert_job", "web", 0),
        ("evaluate_job", "web"),
        ("delete_namespace", "spare"),
        ("collect_garbage",),
    ):
        with pytest.raises(Refused, match="recovering"):
            getattr(sim.client, method)(*arguments)
    sim.client.apply_namespace("another")
    assert len(sim.client.namespaces()) == 3 and sim.truth.cluster.recovering
