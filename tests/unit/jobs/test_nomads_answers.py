"""Both forms of a job, against what Nomad itself made of the same files. `record.py` asks it again."""

import json
from pathlib import Path
from typing import Any

import pytest

from roust_protocol.errors import SpecError
from roust_protocol.hcl import load_job, output_job, parse_job
from roust_protocol.model.compare import changes_forcing_replacement
from roust_protocol.model.declaration import declared_fields
from roust_protocol.model.job import Job
from roust_protocol.model.validation import check_job
from roust_protocol.nomad_json import decode_job, encode_job, same_job
from tests.unit.jobs.record import HERE, PRINTED, SERVED, answers_of
from tests.unit.jobs.sources import blocks_within, without_nulls

SHARED_JOBS = Path(__file__).parents[4] / "shared" / "jobs"
SET_BY_THE_GATEWAY = ("Status", "SubmitTime", "CreateIndex", "ModifyIndex", "JobModifyIndex")

needs_shared = pytest.mark.skipif(not SHARED_JOBS.is_dir(), reason="the real job files are not in ../shared")


def each(files):
    return pytest.mark.parametrize("file", files, ids=lambda file: file.name.split(".")[0])


def recorded(file):
    return json.loads(answers_of(file).read_text())


def output(file):
    return output_job(file.read_text(), filename=file.name, folder=file.parent)


def exactly(value):
    """Unlike ==, this tells false from 0, and 1.0 from 1."""
    return json.dumps(value, sort_keys=True, indent=1)


@each(PRINTED)
def test_output_is_what_nomad_prints(file):
    assert exactly(output(file)) == exactly(recorded(file))
    assert exactly(output(answers_of(file))) == exactly(recorded(file))


def test_every_field_that_nomad_shares_is_among_the_recorded_answers():
    set_somewhere = set()

    def note(kind, data):
        for declared in declared_fields(kind):
            if (value := data.get(declared.json)) is not None and value != "":
                set_somewhere.add((kind, declared.name))
                if declared.block:
                    members = value.values() if declared.field.keyed else value
                    for member in members if declared.origin is tuple else [value]:
                        note(declared.block, member)

    note(Job, recorded(HERE / "printed" / "every-field.nomad.hcl")["Job"])
    missing = {
        f"{kind.__name__}.{declared.name}"
        for kind in blocks_within(Job, lambda declared: declared.unset != "absent")
        for declared in declared_fields(kind)
        if (kind, declared.name) not in set_somewhere
        and declared.unset != "absent"
        and declared.origin is not Any
    }
    assert missing == set()


@each(PRINTED)
def test_no_field_is_lost_on_the_way_through_the_model(file):
    job = decode_job(recorded(file)["Job"])
    assert same_job(job, decode_job(json.loads(json.dumps(encode_job(job)))))


@each(SERVED)
def test_a_job_is_encoded_as_nomads_server_returns_it(file):
    ours, nomads = encode_job(load_job(file).job), recorded(file)["get"]
    for key in SET_BY_THE_GATEWAY:
        ours[key] = nomads[key]
    for group in nomads["TaskGroups"]:  # roust needs no constraint to find a node that has a signal
        group["Constraints"] = [
            c for c in group["Constraints"] or () if "os.signals" not in c["LTarget"]
        ] or None
    assert exactly(without_nulls(ours)) == exactly(without_nulls(nomads))


@each(SERVED)
def test_canonicalizing_fills_in_every_default_that_nomad_does(file):
    def includes(ours, nomads):
        if isinstance(nomads, dict):
            return all(includes(ours[key], value) for key, value in nomads.items())
        if isinstance(nomads, list):
            return all(includes(*pair) for pair in zip(ours, nomads, strict=True))
        return exactly(ours) == exactly(nomads)

    nomads = without_nulls(recorded(file)["parse"]) | {"NodePool": "default"}  # which Nomad leaves empty
    assert includes(parse_job(file.read_text(), canonicalize=True), nomads)


@each(SERVED)
@pytest.mark.parametrize("answer", ["parse", "get", "inspect", "ours"])
def test_a_job_that_is_read_back_and_submitted_is_no_change(file, answer):
    job = load_job(file).job
    again = decode_job(encode_job(job) if answer == "ours" else recorded(file)[answer])
    assert check_job(again) == [] and same_job(job, again)
    for old, new in zip(job.groups, again.groups, strict=True):
        assert changes_forcing_replacement(job, again, old.name) == ()
        assert policies_of(job, old) == policies_of(again, new)


def policies_of(job, group):
    restarts = [job.restart_of(group, task) for task in group.tasks]
    return restarts, job.reschedule_of(group), job.update_of(group), job.migrate_of(group), group.disconnect


@needs_shared
def test_real_job_files_print_as_nomad_prints_them_or_are_refused_by_name():
    files, refused = sorted(SHARED_JOBS.rglob("*.nomad.hcl")), []
    for file in files:
        try:
            printed = output(file)
        except SpecError as error:
            refused.append(file)
            assert {problem.cause for problem in error.problems} == {'"connect" in service is not supported'}
            continue
        assert json.dumps(output(answers_of(file))) == json.dumps(printed), file
        assert exactly(without_nulls(printed)) == exactly(recorded(file)), file  # it has no nulls
    assert (len(files), len(refused)) == (200, 9)


@needs_shared
def test_real_job_files_get_the_same_verdict_as_their_json():
    def verdict(file):
        try:
            return load_job(file).job
        except SpecError as error:
            assert all(
                problem.cure and problem.where.split(":")[-1].isdecimal() for problem in error.problems
            )
            return {problem.cause for problem in error.problems}

    for file in sorted(SHARED_JOBS.rglob("*.nomad.hcl")):
        found = verdict(file)
        assert found == verdict(answers_of(file)), file
        if isinstance(found, set):
            others = {cause for cause in found if "not supported" not in cause}
            # Nomad too refuses the first, and makes up for the second with the proxy of a service mesh.
            assert others <= {"task has no driver", "there is no task to run"}, file
