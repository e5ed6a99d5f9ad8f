"""Whatever the text, the reader gives a job or problems with places, and never a traceback."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import json

from roust_protocol.errors import SpecError
from roust_protocol.hcl import functions, output_job, read_job
from roust_protocol.model.job import Job
from tests.unit.hcl.recordings import FOLDER, cases_in
from tests.unit.jobs.sources import source

NUMBERS = ["0", "1", "2", "-1", "1.5", "64", "1e399", "1e-399", "9223372036854775807", "-1e18"]
STRINGS = [
    '""',
    '"a"',
    '"5s"',
    '"batch"',
    r'"\u0000"',
    r'"é\n"',
    '"%v"',
    '"%5.1f"',
    '"%x"',
    '"10.0.0.0/8"',
    "a.b",
]
STRINGS += [
    '"9999-12-31T23:59:59+23:59"',
    '"YQ=="',
    '"[1, {a: 2}]"',
    '"(a)|"',
    '"**"',
    r'jsondecode("\"\\ud800\"")',
]
ATOMS = [*NUMBERS, *STRINGS, "true", "null", "[]", "{}", "range(3)", "var.v", "local.v", "v", "string", "any"]
FORMS = ["[@, @]", "{ a = @ }", "{ (@) = @ }", "@[@]", "@.a", "@[*].a", "@.*", "(@ ? @ : @)", "!@", "-@"]
FORMS += [f"(@ {sign} @)" for sign in ("%", "*", "/", "-", "==", "<", "&&")]
FORMS += [
    '"a${@}"',
    "(<<-E\n ${@}\nE\n)",
    '"%{ if @ }a%{ else ~} b%{ endif }"',
    '"%{ for v in @ }${@}%{ endfor }"',
]
FORMS += [
    "[for v in @ : @ if @]",
    "{ for k, v in @ : @ => v... }",
    "setunion([@, @])",
    "convert(@, map(any))",
]
FORMS += ["list(@)", "set(@)", "object(@)", "tuple(@)", "convert(@, @)", "try(@, @)"]
SLOTS = {
    "top": [
        'variable "v" {\ntype = @\ndefault = @\n}',
        'variable "v" {\ndefault = 1\nvalidation {\ncondition = var.v == @\nerror_message = @\n}\n}',
        "variables { v = @ }",
        "locals { v = @ }",
    ],
    "job": ["id = @", "type = @", "datacenters = @", "meta = @", "update { healthy_deadline = @ }"],
    "group": ["count = @", "restart { attempts = @ }", "reschedule { delay = @ }", "task = @"],
    "task": [
        "kill_timeout = @",
        "env { a = @ }",
        'dynamic "env" {\nfor_each = @\ncontent { a = env.value }\n}',
    ],
    "config": ["args = @", "work_dir = @"],
}
SCRAPS = [*'{}[]()"\\\n\r\0=,.:?~*#\ud800é', "${", "%{", "$${", "<<E\n", "\nE\n", "/*", "for ", "task ", "::"]
SCRAPS += ["...", "=>", " if ", "%{ else }", ".0"]
RECORDED = [case.text for path in sorted(FOLDER.glob("*.txt")) for case in cases_in(path)]


@st.composite
def filled(draw, text):
    for form in draw(st.lists(st.sampled_from(FORMS), max_size=3)):
        text = text.replace("@", form, 1)
    while "@" in text:
        text = text.replace("@", draw(st.sampled_from(ATOMS)), 1)
    return text


@st.composite
def job_files(draw):
    block = draw(st.sampled_from(list(SLOTS)))
    return source(**{block: draw(filled(draw(st.sampled_from(SLOTS[block]))))})


@st.composite
def calls(draw):
    arguments = draw(st.lists(st.sampled_from([*NUMBERS, *STRINGS]) | filled("@"), min_size=1, max_size=3))
    call = f"{draw(st.sampled_from(functions.NAMES))}({', '.join(arguments)})"
    return source(job=f"meta {{ x = jsonencode({call}) }}")


@st.composite
def damaged(draw, texts):
    text = draw(texts)
    for _ in range(draw(st.integers(1, 2))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(SCRAPS)) + text[start + draw(st.integers(0, 8)) :]
    return text


TEXTS = {
    "text": st.text(max_size=40),
    "jobs": job_files(),
    "calls": calls(),
    "damaged": damaged(job_files() | st.sampled_from(RECORDED)),
}


@pytest.mark.parametrize("examples", [250, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", TEXTS)
def test_any_text_gives_a_job_that_can_be_stored_or_problems_with_places(kind, examples):
    @settings(max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(TEXTS[kind])
    def check(text):
        try:
            json.encode(output_job(text, filename="web.nomad"))
            job = read_job(text, filename="web.nomad").job
        except SpecError as error:
            assert error.problems
            assert all(problem.where.startswith("web.nomad") for problem in error.problems)
        else:
            assert json.decode(json.encode(job), type=Job) == job

    check()
