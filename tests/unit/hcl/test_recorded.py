import re
from pathlib import Path

import pytest

from roust_protocol.errors import SpecError
from roust_protocol.hcl import functions, output_job, read_job
from tests.unit.hcl.recordings import FOLDER, REFUSED, cases_in

MANUAL = (Path(__file__).parents[3] / "docs" / "hcl.md").read_text(encoding="utf-8")
CASES = {
    f"{path.stem}-{number}": case
    for path in sorted(FOLDER.glob("*.txt"))
    for number, case in enumerate(cases_in(path), 1)
}


def ask_roust(case):
    def given(flag):
        return [word.removeprefix(flag) for word in case.flags if word.startswith(flag)]

    try:
        output = output_job(
            case.text,
            filename="case.hcl",
            variables=dict(word.split("=", 1) for word in given("-var=")),
            variable_files=[FOLDER / name for name in given("-var-file=")],
            environ=case.environ,
            folder=FOLDER,
        )
    except SpecError:
        return REFUSED
    return case.answer_in(output)


@pytest.mark.parametrize("name", CASES)
def test_roust_answers_as_nomad_did(name):
    case = CASES[name]
    assert case.roust != case.nomad != ""
    assert ask_roust(case) == (case.roust or case.nomad), case.written


def test_every_function_has_a_recorded_answer_and_is_in_the_manual():
    answered = " ".join(case.written for case in CASES.values() if case.nomad != REFUSED)
    assert set(functions.NAMES) - set(re.findall(r"(\w+)\(", answered)) == {
        "rsadecrypt"
    }  # no key is kept here
    assert set(functions.NAMES) <= set(re.findall(r"`(\w+)[`(]", MANUAL))


def test_the_manuals_example_is_a_job():
    [example] = re.findall(r"```hcl\n(.*?)```", MANUAL, re.DOTALL)
    assert [group.name for group in read_job(example, filename="f").job.groups] == ["admin", "api"]
