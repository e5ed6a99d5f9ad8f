import re

import pytest

from tests.cli.program import EXAMPLES

POOL_FILE = re.search(r"```hcl\n(node_pool.*?)```", (EXAMPLES.parent / "docs/cli.md").read_text(), re.S)[1]
CONFIG = ("operator", "scheduler")


def settings(roust, pool):
    found = roust.json("node", "pool", "info", pool)
    return found["description"], found["meta"], found["algorithm"]


def test_flags_change_only_what_they_name_and_a_file_replaces_all(roust):
    apply = ("node", "pool", "apply")
    assert "Created" in roust(*apply, "gpu", "--meta", "a=1", "--meta", "b=2", "-description=Old").stdout
    assert "Updated" in roust(*apply, "gpu", "--meta", "a=", "--scheduler-algorithm", "binpack").stdout
    assert settings(roust, "gpu") == ("Old", {"b": "2"}, "binpack")

    (roust.folder / "gpu.hcl").write_text("\ufeff" + POOL_FILE, newline="\r\n")
    roust(*apply, "gpu.hcl")
    assert settings(roust, "gpu") == ("Machines with GPUs", {"owner": "research"}, "spread")
    assert re.search(r"^gpu +spread +Machines with GPUs$", roust("node", "pool", "list").stdout, re.M)

    (roust.folder / "gpu.json").write_text('{"Name": "gpu", "Meta": {"c": "3"}, "NodeIdentityTTL": "24h"}')
    roust(*apply, "-json", "gpu.json")
    assert settings(roust, "gpu") == ("", {"c": "3"}, None)
    roust("node", "pool", "delete", "gpu")
    assert "not found" in roust.refuses("node", "pool", "nodes", "gpu")


def test_a_pool_lists_its_nodes_and_its_jobs(roust):
    roust.run_job()
    assert len(roust.json("node", "pool", "nodes", "all")) == 3
    assert re.search(r"^web +service", roust("node", "pool", "jobs", "default").stdout, re.M)
    assert "no jobs" in roust("node", "pool", "jobs", "all").stdout


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("p.hcl", "", "p.hcl: has 0 node_pool blocks"),
        ("p.hcl", 'node_pool "p" {\ndescripton = "x"\n}', 'p.hcl:2: .*did you mean "description"'),
        ("p.hcl", 'node_pool "p" {\nnode_identity_ttl = "1h"\n}', "p.hcl:2: .*node_identity_ttl.* not supp"),
        ("p.json", '{"Name": "p", "SchedulerConfiguration": {"SchedulerAlgorithm": "x"}}', "p.json: .*binp"),
        ("p.json", "[]", "p.json"),
    ],
)
def test_a_bad_pool_file_is_refused_at_its_place(offline, name, text, complaint):
    (offline.folder / name).write_text(text)
    assert re.search(complaint, offline.refuses("node", "pool", "apply", name))


def test_the_scheduler_is_configured_with_nomads_flags(roust):
    index = roust.json(*CONFIG, "get-config")["modified_index"]
    change = (*CONFIG, "set-config", f"-check-index={index}", "-memory-oversubscription=true")
    roust(*change, "-scheduler-algorithm=spread", "-preempt-batch-scheduler=true")
    shown = roust(*CONFIG, "get-config").stdout
    assert re.findall(r"by (\w+) jobs +on", shown) == ["batch", "system"] and "spread" in shown
    assert "read it again" in roust.refuses(*change, "-preempt-system-scheduler=false")


@pytest.mark.parametrize(
    "flag", ["-memory-oversubscription=false", "-reject-job-registration=true", "-pause-eval-broker=true"]
)
def test_a_setting_that_is_not_honoured_is_refused_by_name(offline, flag):
    assert f"{flag} is not supported" in offline.refuses(*CONFIG, "set-config", flag)
