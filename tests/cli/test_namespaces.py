import re

import pytest

PROD = {"ROUST_NAMESPACE": "prod"}


@pytest.fixture
def roust(roust):
    for namespace in ("prod", "test"):
        roust("namespace", "apply", namespace)
    return roust


def in_namespace(file, namespace):
    file.write_text(file.read_text().replace("type =", f'namespace = "{namespace}"\ntype ='))
    return file


def listed(roust):
    return sorted(job["key"]["text"] for job in roust.json("job", "status", "--namespace", "*"))


def test_jobs_of_one_name_are_apart_in_their_namespaces(roust):
    roust.run_job("web", "echo of default; exec sleep 600")
    file = in_namespace(roust.job_file("web", "echo of prod; exec sleep 600"), "prod")
    printed = roust("job", "run", file).stdout
    assert 'Job "prod/web" is healthy' in printed

    assert re.search(
        r"^ID +Namespace .*\nweb +default .*\nweb +prod ", roust("job", "status", "-namespace=*").stdout
    )
    assert "Namespace" not in roust("job", "status", env=PROD).stdout
    assert 'no jobs in namespace "test"' in roust("job", "status", "--namespace", "test").stdout
    evaluation = re.search(r"evaluation (\w+)", printed)[1]
    assert "not found" in roust.refuses("eval", "status", evaluation)
    assert "prod/web" in roust("eval", "status", "--namespace", "prod", evaluation).stdout

    roust("alloc", "stop", "--namespace", "prod", "web[0]")
    roust("job", "scale", "web", 2, env=PROD)
    roust("job", "stop", "--namespace", "prod", "web")
    assert roust.json("job", "status", "web")["groups"]["app"]["running"] == 1
    assert roust("alloc", "logs", "--namespace", "default", "web[0]", env=PROD).stdout == "of default\n"
    assert roust("alloc", "logs", "--job", "web", env=PROD).stdout == "of prod\n"


def test_a_files_own_namespace_holds_and_the_chosen_one_is_for_a_file_with_none(roust):
    roust("job", "run", "--detach", roust.job_file("a"), env=PROD)
    roust("job", "run", "--detach", "--namespace", "test", roust.job_file("b"), env=PROD)
    roust("job", "run", "--detach", in_namespace(roust.job_file("c"), "default"), env=PROD)
    at_odds = in_namespace(roust.job_file("d"), "prod")
    assert 'is in namespace "prod"' in roust.refuses("job", "run", "--namespace", "default", at_odds)

    assert listed(roust) == ["c", "prod/a", "test/b"]


def test_a_suggested_command_names_the_namespace(roust):
    file = in_namespace(roust.job_file("sums", "echo oops >&2; exit 3"), "prod")
    (suggested,) = re.findall(r"`roust (alloc logs .*)`", roust("job", "run", file, code=1).stderr)
    assert roust(*suggested.split()).stdout == "oops\n"


def test_a_namespace_must_exist_before_its_jobs_and_outlast_them(roust):
    file = in_namespace(roust.job_file(), "staging")
    assert "roust namespace apply staging" in roust.refuses("job", "run", file)
    assert 'namespace "staging" not found' in roust.refuses("job", "status", "--namespace", "staging")
    assert "Created" in roust("namespace", "apply", "staging").stdout
    roust("job", "run", file)
    assert "web" in roust.refuses("namespace", "delete", "staging")
    roust("job", "stop", "--namespace", "staging", "web")
    roust("namespace", "delete", "staging")
    assert [found["name"] for found in roust.json("namespace", "list")] == ["default", "prod", "test"]
    assert listed(roust) == []


def test_apply_changes_only_what_it_is_given(roust):
    roust("namespace", "apply", "-description", "For customers", "--meta", "a=1", "--meta", "b=2", "prod")
    assert "Updated" in roust("namespace", "apply", "--meta", "a=", "--meta", "c=3", "prod").stdout
    found = roust.json("namespace", "status", "prod")
    assert (found["description"], found["meta"]) == ("For customers", {"b": "2", "c": "3"})
    assert re.search(r"^prod +For customers$", roust("namespace", "list").stdout, re.M)
    assert re.search(r"Meta\nb +2\nc +3", roust("namespace", "status", "prod").stdout)
