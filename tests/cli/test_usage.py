"""What needs no cluster: help, job files, and bad input."""

import json
import sys
from pathlib import Path

import pytest

from roust_protocol import __version__
from tests.cli.program import EXAMPLES, ROUST


def test_version_is_printed_as_text_or_json(offline):
    assert offline("version").stdout == offline("-version").stdout == f"roust {__version__}\n"
    assert offline.json("version") == {"version": __version__}


def test_help_lists_the_commands(offline):
    assert "Inspect, label, pool, drain and remove nodes" in offline("-help").stdout
    assert "validate" in offline("job", code=1).stderr


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("jbo status", 'did you mean "job"?'),
        ("job stauts", 'did you mean "status"?'),
        ("job stop -detatch web", "--detach"),
        ("job run", "Missing argument 'FILE'"),
        ("job run --wait --detach x", "--detach and --wait cannot be used together"),
        ("job validate --var novalue -", "--var takes NAME=VALUE"),
        ("job run --check-index -1 x", '"-1" is not a whole number'),
        ("job revert web latest", '"latest" is not a whole number'),
        ("job inspect -hcl -json web", "--hcl and --json cannot be used together"),
        ("namespace apply spec.hcl", '"spec.hcl" cannot name a namespace'),
        ("job scale web a b 1", "one group at a time"),
        ("alloc signal -s=HUPP web[0]", 'there is no signal "HUPP"; did you mean "SIGHUP"?'),
        ("node drain -deadline=5 node-1", '"5" is not a duration'),
        ("node drain --enable --disable node-1", "--enable and --disable cannot be used together"),
        ("node drain --force --deadline 1m node-1", "--deadline and --force cannot be used together"),
        ("node drain --keep-ineligible node-1", "goes with --disable"),
        ("node drain --force", "name a node"),
        ("node eligibility node-1", "either --enable or --disable"),
        ("job status --namespace * web", '"*" is only for listings'),
        ("alloc stop --namespace a.b web[0]", '"a.b" cannot name a namespace'),
        ("token create ci", "say what the token is for"),
        ("token create --allow read --join node", "--allow and --join cannot be used together"),
        ("token create --allow read read-jbo", 'did you mean "read-job"?'),
        ("token create --allow node-read@prod", "applies to the whole cluster"),
        ("token create --join node --ttl 0", "above zero"),
        ("token create --join node --ttl 1w", '"1w" is not a duration'),
        ("token create --join node --ttl 1d5", '"1d5" is not a duration'),
        ("token create --join node --ttl 9999d", "under ten years"),
        ("login nonsense", "not a whole roust token"),
        ("login", "not a whole roust token"),
        ("cluster status --servers 3", "go with --wait"),
        ("cluster stauts", 'did you mean "status"?'),
        ("job status", "there is no cluster to talk to"),
    ],
)
def test_bad_usage_gets_one_line_and_exit_code_1(offline, command, complaint):
    assert complaint in offline.refuses(*command.split())


def test_init_never_overwrites(offline):
    (offline.folder / "mine.hcl").write_text("mine")
    assert "mine.hcl exists" in offline.refuses("job", "init", "mine.hcl")
    assert (offline.folder / "mine.hcl").read_text() == "mine"


def test_validate_needs_no_cluster_and_reads_standard_input(offline):
    text = (EXAMPLES / "web.nomad.hcl").read_text()
    assert offline("job", "validate", "-", stdin=text).stdout == 'Job "web" is valid.\n'


def test_a_flag_beats_a_variable_file_which_beats_the_environment(offline):
    file = offline.job_file("web", "${var.a}")
    declared = 'variables {\na = ""\nb = ""\nc = ""\n}\n'
    file.write_text(
        declared + file.read_text().replace("type =", 'id = "${var.a}-${var.b}-${var.c}"\ntype =')
    )
    (offline.folder / "vars.hcl").write_text('a = "file"\nb = "file"')
    env = {f"NOMAD_VAR_{name}": "env" for name in "abc"}
    result = offline("job", "validate", "-var=a=flag", "-var-file", "vars.hcl", file, env=env)
    assert '"flag-file-env"' in result.stdout


@pytest.mark.parametrize(
    ("right", "wrong", "line"), [("count", "cuont", 7), ("args", "arsg", 14)], ids=["field", "driver config"]
)
def test_a_typo_is_found_by_file_and_line_before_connecting(offline, right, wrong, line):
    file = offline.job_file()
    file.write_text(file.read_text().replace(f"{right} =", f"{wrong} ="))
    complaint = offline.refuses("job", "run", file.name)
    assert f"job.nomad.hcl:{line}:" in complaint
    assert f'did you mean "{right}"?' in complaint


def test_a_misspelt_file_name_gets_a_suggestion(offline):
    offline.job_file()
    assert 'did you mean "job.nomad.hcl"?' in offline.refuses("job", "run", "jbo.nomad.hcl")


def test_only_a_batch_job_can_be_waited_for(offline):
    assert "--wait is for batch jobs" in offline.refuses("job", "run", "--wait", offline.job_file())


@pytest.mark.skipif(Path("/usr/sbin/nats-server").exists(), reason="the system's own would be found")
def test_a_missing_nats_server_is_named_with_its_cure(offline):
    elsewhere = f"import sys, roust_cli.main as m; sys.executable = '{offline.folder}/python'; m.main()"
    complaint = offline.refuses(
        "dev", "up", program=(sys.executable, "-c", elsewhere), env={"PATH": str(offline.folder)}
    )
    assert "nats-server was not found; install" in complaint


def test_output_needs_no_cluster_and_keeps_what_roust_cannot_run(offline):
    file = offline.job_file(group='vault { role = "web" }')
    assert "not supported" in offline.refuses("job", "validate", file)
    printed = offline("job", "run", "-output", file).stdout
    assert json.loads(printed)["Job"]["TaskGroups"][0]["Tasks"][0]["Vault"]["Role"] == "web"


@pytest.mark.parametrize("flags", [(), ("-json",)])
def test_json_is_read_with_or_without_nomads_flag(offline, flags):
    printed = offline("job", "run", "--output", offline.job_file()).stdout
    assert offline("job", "validate", *flags, "-", stdin=printed).stdout == 'Job "web" is valid.\n'


def test_a_job_reads_files_from_the_working_folder(offline):
    (folder := offline.folder / "jobs").mkdir()
    (offline.folder / "name").write_text("from-a-file")
    text = offline.job_file().read_text().replace("type =", 'id = file("name")\ntype =')
    (folder / "job.hcl").write_text(text)
    assert '"from-a-file"' in offline("job", "validate", "jobs/job.hcl").stdout


def test_output_takes_a_namespace_that_is_given(offline):
    printed = offline("run", "--output", "--namespace", "prod", offline.job_file()).stdout
    assert '"prod/web"' in offline("validate", "-", stdin=printed).stdout


def test_endless_or_closed_standard_input_is_refused(offline):
    for script, complaint in (
        ("yes | $0 validate -", "longer than"),
        ("$0 validate - <&-", "holds no job"),
    ):
        assert complaint in offline.refuses("-c", script, ROUST, program=("sh",))


def test_a_closed_or_full_output_ends_a_command_cleanly(roust):
    roust("job", "run", "--wait", roust.job_file("hello", "echo hello", type="batch"))

    def redirected(redirection):
        return ("sh", "-c", f'exec "$0" "$@" {redirection}', ROUST)

    roust("alloc", "logs", "hello[0]", program=redirected(">&-"))
    roust("job", "inspect", "--hcl", "hello", program=redirected(">&-"))
    assert "No space left" in roust.refuses("job", "inspect", "hello", program=redirected(">/dev/full"))
