from tests.conformance import jobs
from tests.conformance.api import NOBODY, assert_error, assert_has, ids
from tests.conformance.differences import Difference


def test_a_rollout_ends_successful(api):
    job = jobs.service(count=2)
    name, evaluation = job["ID"], api.evaluated(api.register(job))
    allocs = api.rolled_out(name)

    deployment = api.get(f"job/{name}/deployment")
    assert_has(deployment, ID=evaluation["DeploymentID"], JobID=name, Namespace="default", JobVersion=0)
    assert_has(
        deployment["TaskGroups"]["app"], DesiredTotal=2, PlacedAllocs=2, HealthyAllocs=2, UnhealthyAllocs=0
    )
    assert api.get(f"deployment/{deployment['ID']}") == deployment
    assert api.get("deployments", prefix=deployment["ID"][:8]) == [deployment]
    assert sorted(ids(api.get(f"deployment/allocations/{deployment['ID']}"))) == sorted(ids(allocs))
    assert [alloc["DeploymentStatus"]["Healthy"] for alloc in allocs] == [True, True]
    assert_has(api.get(f"job/{name}"), Stable=True)


def test_an_update_replaces_the_allocs_in_a_rollout_of_its_own(api):
    old = api.run(job := jobs.service(count=2))
    new = api.run(jobs.service(name=job["ID"], count=2, tasks=[jobs.task(Env={"V": "2"})]))

    assert not set(ids(old)) & set(ids(new))
    assert [alloc["JobVersion"] for alloc in new] == [1, 1]
    assert_has(api.get(f"allocation/{old[0]['ID']}")["DeploymentStatus"], Healthy=True)
    deployments = api.get(f"job/{job['ID']}/deployments")
    assert sorted((d["JobVersion"], d["Status"]) for d in deployments) == [
        (0, "successful"),
        (1, "successful"),
    ]


def test_a_rollout_runs_until_it_is_healthy_or_a_newer_one_cancels_it(api):
    api.register(job := jobs.never_healthy())
    api.running(job["ID"], 1)
    deployment = api.get(f"job/{job['ID']}/deployment")
    assert_has(deployment, Status="running")
    assert_has(deployment["TaskGroups"]["app"], DesiredTotal=1, PlacedAllocs=1, HealthyAllocs=0)
    assert_has(api.get(f"job/{job['ID']}"), Stable=False)

    api.run(jobs.service(jobs.GREETER, name=job["ID"]))
    assert_has(api.get(f"deployment/{deployment['ID']}"), Status="cancelled")


def test_stopping_a_job_cancels_its_rollout(api):
    evaluation = api.evaluated(api.register(job := jobs.never_healthy()))
    api.delete(f"job/{job['ID']}")
    api.until(f"deployment/{evaluation['DeploymentID']}", lambda d: d["Status"] == "cancelled")


def test_steering_a_rollout(api):
    id = api.evaluated(api.register(jobs.never_healthy()))["DeploymentID"]
    for verb in ("pause", "fail"):
        response = api.http.post(f"deployment/{verb}/{id}", json={"DeploymentID": id, "Pause": True})
        assert_error(response, *Difference.DEPLOYMENTS(nomad=(200, ""), roust=(404, "not supported")))


def test_an_unknown_deployment(api):
    assert_error(api.http.get(f"deployment/{NOBODY}"), 404, "deployment not found")
