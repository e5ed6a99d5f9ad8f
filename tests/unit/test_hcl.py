import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json, structs

from roust_protocol.errors import SpecError
from roust_protocol.hcl import load_job, read_job
from roust_protocol.model.job import DEFAULT_RESCHEDULE, Job, Migrate, Reschedule, Restart, Update

SHARED = Path(__file__).parents[3] / "shared"
SOLO_TASK = 'task solo {\ndriver = "raw_exec"\nconfig { command = "true" }\n}'


def source(*, top="", job="", group="", task="", config=""):
    """One-line pieces fall on lines 1, 3, 5, 8 and 11."""
    return f"""{top}
job "web" {{
  {job}
  group "g" {{
    {group}
    task "t" {{
      driver = "raw_exec"
      {task}
      config {{
        command = "true"
        {config}
      }}
    }}
  }}
}}
"""


def read(text, **options):
    return read_job(text, filename="web.nomad", **options).job


def refusals(text, **options):
    with pytest.raises(SpecError) as caught:
        read(text, **options)
    return [str(problem) for problem in caught.value.problems]


def using(expression, top=""):
    return source(top=top, job=f"meta {{\nx = {expression}\n}}")


def value_of(expression, top="", **options):
    return read(using(expression, top), **options).meta["x"]


def variable(*settings):
    return 'variable "v" {\n' + "\n".join(settings) + "\n}"


# Expressions. The expected values are what Nomad 1.11 gives.


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3 - -1", "8"),
        ("10-2-3", "5"),
        ("7 / 2", "3.5"),
        ("-7 % 3", "-1"),
        ("0.1 + 0.2", "0.3"),
        ("1e3", "1000"),
        ("1.10", "1.1"),
        ("0644", "644"),
        ('"1" + "2"', "3"),
        ('1 == "1"', "false"),
        ("[1] == [true]", "false"),
        ("{ a = 1 } != { a = 1.0 }", "false"),
        ("1 < 2 && !(2 <= 1) || false", "true"),
        ("false ? 1 : false ? 2 : 3", "3"),
        ('(true ? 1 : "a") == "1"', "true"),
        ("true ? 1 : var.missing", "1"),
        ("(1\n  - 2 # why\n  /* and */ + 4\n)", "3"),
        ('["a", "b",][1]', "b"),
        ('["a", "b"].0', "a"),
        ('{ a: 1, "b.c" = 2\n null = 3 }["b.c"]', "2"),
        ('{ ("k${1}") = 2 }.k1', "2"),
        (r'"a\tb\"\\ \u00e9\U0001F600"', 'a\tb"\\ é😀'),
        ('"# not /* a */ // comment"', "# not /* a */ // comment"),
        ('"a ${"b ${1 + 1}"} c"', "a b 2 c"),
        ('"${\n  1\n}"', "1"),
        ('"a ${~ 1 ~} c"', "a1c"),
        ('"$$ 5% $${x %%{y} $$${z}"', "$$ 5% ${x %{y} $${z}"),
        ('"$${A:-${"S"}}"', "${A:-S}"),
        ('"${NOMAD_ALLOC_DIR}/${ attr.kernel.name }"', "${NOMAD_ALLOC_DIR}/${ attr.kernel.name }"),
        ('"${meta["a.b"]}"', '${meta["a.b"]}'),
        ("node.unique.name", "${node.unique.name}"),
        ('NOMAD_X == "a"', "false"),
        ("<<E\nE", ""),
        ('<<_E\n a\\n "${1 + 1}" $${b} ${c}\n  _E', ' a\\n "2" ${b} ${c}\n'),
        ("<<-E\n    a\n  \n     b ${1}\n    E", "a\n  \n b 1\n"),
        ("<<-E\n  a\n${1}\n  E", "  a\n1\n"),
        ('<<E\n${{ a = "}" }.a}${(\n2)}\nE', "}2\n"),
        ("<<E\n a \n ${~ 1 ~} \n b\nE", " a \n1 b\n"),
    ],
)
def test_an_expression_has_the_value_that_nomad_gives_it(expression, expected):
    assert value_of(expression) == expected


@pytest.mark.parametrize(
    ("expression", "line", "words"),
    [
        ('"open', 4, "not closed on its line"),
        ("'a'", 4, "straight double quotes"),
        ("\u201ca\u201d", 4, "straight double quotes"),
        ("[1\n2]", 5, "missing comma"),
        ("", 4, "unexpected end of line"),
        (r'"C:\data"', 4, r"\d is not an escape"),
        ('"${A:-b}"', 4, "write $${"),
        ('"%{http_code}"', 4, "write %%{"),
        ("<<E\nfine\n${A:-b}\nE", 6, "write $${"),
        ("<<E\nfine\n${var.nope}\nE", 6, '"var.nope" is not declared'),
        ("<<E\ntext", 4, "close with E"),
        ("1\nx = 2", 5, "already set on line 4"),
        ("1 y = 2", 4, "must start a line"),
        ("{ a.b = 1 }", 4, "put it in quotes"),
        ("1 / 0", 4, "divides by zero"),
        ("1e999", 4, "too large"),
        ('"a" + 1', 4, 'expected a number, found "a"'),
        ("size + 1", 4, "var.NAME"),
        ('"a${null}"', 4, "found null"),
        ("[1]", 4, "expected a string, found a list"),
        ("[1][1]", 4, "has no item 1"),
        ("{ port = 1 }.prot", 4, 'did you mean "port"?'),
        ('upper("a")', 4, "upper() is not supported"),
        ("[for n in [1] : n]", 4, '"for" expressions are not supported'),
        ("{\nfor k, v in {} :\nk\n=> v\n}", 4, '"for" expressions are not supported'),
        ("[{ a = 1 }][*].a", 4, "not supported"),
        ('"%{ if true }a%{ endif }"', 4, "directives are not supported"),
    ],
)
def test_a_bad_expression_is_refused_on_its_line(expression, line, words):
    [refusal] = refusals(using(expression))
    assert refusal.startswith(f"web.nomad:{line}: ")
    assert words in refusal


# Variables and locals


def test_a_flag_beats_files_which_beat_the_environment_which_beats_the_default(tmp_path):
    first, second = tmp_path / "first.hcl", tmp_path / "second.json"
    first.write_text('v = "first"')
    second.write_text('{"v": "second"}')
    options = {}
    for expected, stronger in [
        ("default", {"environ": {"NOMAD_VAR_other": "ignored"}}),
        ("environment", {"environ": {"NOMAD_VAR_v": "environment"}}),
        ("first", {"variable_files": [first]}),
        ("second", {"variable_files": [first, second]}),
        ("flag", {"variables": {"v": "flag"}}),
    ]:
        options |= stronger
        assert value_of("var.v", variable('default = "default"'), **options) == expected


@pytest.mark.parametrize(
    ("setting", "flag", "expression", "expected"),
    [
        ("", '["${x}"]', "var.v", '["${x}"]'),
        ("type = string", "007", "var.v", "007"),
        ("type = number", "007", "var.v", "7"),
        ("default = 1", "2", "var.v == 2", "true"),
        ("type = bool", "false", "!var.v", "true"),
        ('default = ["a"]', '["b", "c"]', "var.v[1]", "c"),
        ("type = list(string)", "[1]", 'var.v == ["1"]', "true"),
        ("type = set(number)", "[10, 9, 10]", "var.v == [9, 10]", "true"),
        ("type = map(list(number))", '{ a = ["1"] }', "var.v.a[0] == 1", "true"),
        ("type = tuple([string, bool])", '[1, "true"]', 'var.v == ["1", true]', "true"),
        ("type = object({ a = string })", "{ a = 1, b = 2 }", 'var.v == { a = "1" }', "true"),
    ],
)
def test_a_flag_is_read_as_the_variable_is_typed(setting, flag, expression, expected):
    assert value_of(expression, variable(setting), variables={"v": flag}) == expected


@pytest.mark.parametrize(
    ("top", "flags", "words"),
    [
        (variable(), {}, "pass --var v=VALUE"),
        (variable("type = number"), {"v": "many"}, '--var v: variable "v": expected a number'),
        (variable("type = list(string)"), {"v": "[a]"}, "text goes in quotes"),
        (variable("type = list(string)"), {"v": "["}, '--var v: this "[" is never closed'),
        (variable("type = object({ a = bool })"), {"v": "{}"}, 'the key "a" is missing'),
        (variable("default = 1"), {"vv": "2"}, 'did you mean "v"?'),
        (variable('type = "string"'), {}, "not a type"),
        (variable("default = 1", "validation {}"), {}, '"validation" in variable is not supported'),
        (variable("default = 1") + "\nvariables { v = 2 }", {}, "already declared on line 1"),
        ("variables { v = 1 }\nlocals {\na = local.b\nb = local.a\n}", {}, "local.a depends on itself"),
    ],
)
def test_a_bad_variable_is_one_problem_however_often_it_is_used(top, flags, words):
    [refusal] = refusals(using('"${var.v}${var.v}"', top), variables=flags)
    assert words in refusal


def test_locals_may_come_in_any_order():
    top = 'locals { a = "${local.größe}!" }\nlocals { größe = var.n * 2 }\nvariables { n /* MB */ = 2 }'
    assert value_of("local.a", top) == "4!"


# Blocks


def test_values_are_converted_to_what_the_model_declares():
    task = 'kill_timeout = "1m30s"\nenv = { "a.b" = 1, ON = true }'
    job = read(source(job="priority = null", group='count = "3"', task=task, config="args = [1, 2.5]"))
    [group] = job.groups
    assert (job.priority, group.count, group.tasks[0].kill_timeout) == (50, 3, 90)
    assert group.tasks[0].env == {"a.b": "1", "ON": "true"}
    assert group.tasks[0].config == {"command": "true", "args": ["1", "2.5"]}
    assert json.decode(json.encode(job), type=Job) == job


def test_an_id_inside_the_job_leaves_the_label_as_its_name():
    assert structs.astuple(read(source(job='id = "x"')))[:2] == ("x", "web")
    assert structs.astuple(read(source(job='name = "x"')))[:2] == ("web", "x")


def test_a_task_outside_a_group_gets_one_of_its_own():
    job = read(source(job=SOLO_TASK))
    assert [(group.name, group.tasks[0].name) for group in job.groups] == [("solo", "solo"), ("g", "t")]


def test_a_partial_restart_is_laid_over_the_groups_and_then_the_job_types():
    text = source(job='type = "batch"', task='restart { delay = "1s" }')
    [group] = read(text.replace("\n  }\n}", '\nrestart { mode = "delay" }\n}\n}')).groups
    assert group.restart == Restart(attempts=3, interval=86400, mode="delay")
    assert group.tasks[0].restart == Restart(attempts=3, interval=86400, mode="delay", delay=1)


def test_a_groups_partial_policy_is_laid_over_the_jobs():
    job = 'update { max_parallel = 3 }\nreschedule { delay = "7s" }\nmigrate { max_parallel = 2 }'
    [group] = read(source(job=job, group='update { stagger = "1s" }\nreschedule { max_delay = "2h" }')).groups
    assert group.update == Update(max_parallel=3, stagger=1)
    assert group.reschedule == Reschedule(delay=7, max_delay=7200)
    assert (group.migrate, group.restart) == (None, None)


def test_one_groups_policy_does_not_reach_the_next():
    first = f'group "first" {{\nmigrate {{ max_parallel = 5 }}\n{SOLO_TASK}\n}}'
    job = read(source(job=first, group="migrate {}"))
    assert [group.migrate for group in job.groups] == [Migrate(max_parallel=5), Migrate()]


def test_reschedule_attempts_need_unlimited_off_on_a_service_only():
    [refusal] = refusals(source(group="reschedule { attempts = 3 }"))
    assert "set unlimited = false" in refusal
    [group] = read(source(job='type = "batch"', group="reschedule { attempts = 3 }")).groups
    assert group.reschedule == structs.replace(DEFAULT_RESCHEDULE["batch"], attempts=3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (source(job='type = "system"'), ':3: type "system" is not supported'),
        (source(job="update { canary = 1 }"), ':3: "canary" in update is not supported'),
        (source(group="network {}"), ':5: "network" in group is not supported'),
        (source(task='template { data = file("x") }'), ':8: "template" in task is not supported'),
        (source(config="oom_score_adj = 1"), ':11: "oom_score_adj" in config is not supported'),
        (source(config='image = "x"').replace("raw_exec", "docker"), ':7: driver "docker" is not supported'),
        ('job "j" {\ndynamic "group" {}\n}', ':2: "dynamic" blocks are not supported'),
        (source(group="cuont = 2"), ':5: group has nothing named "cuont"; did you mean "count"?'),
        (source(config="arg = []"), ':11: config has nothing named "arg"; did you mean "args"?'),
        (source(top="local {}"), ':1: a job file has nothing named "local"; did you mean "locals"?'),
        (source(top="count = 1"), ':1: "count" is set outside any block'),
        (source(group="count = 1.5"), ":5: count: expected a whole number"),
        (source(group="count = -1"), ":5: count is -1"),
        (source(group="count {}"), ':5: "count" is not a block'),
        (source(task="resources = {}"), ':8: "resources" is a block'),
        (source(task='logs "x" {}'), ":8: logs takes no label"),
        (source(task="logs\n{\n}"), ":8: a block's { must be on its first line"),
        (source(task="env = {}\nenv {}"), ':9: "env" is also set on line 8'),
        (source(task='kill_timeout = "1d"'), ':8: kill_timeout: "1d" is not a duration'),
        (source(config="args = var.nope"), ':11: "var.nope" is not declared'),
        (source().replace('command = "true"', ""), ":9: config.command is missing"),
        (source().replace('driver = "raw_exec"', ""), ":6: task has no driver"),
        (source().replace('group "g"', "group"), ":4: group takes one label"),
        (source().replace('"g"', '"${var.g}"'), ":4: a block's label cannot hold ${ }"),
        (source() + 'job "other" {}', ":16: this is a second job"),
        (source().removesuffix("}\n"), ':2: this "{" is never closed'),
        ("# nothing", ": holds no job"),
    ],
)
def test_what_roust_cannot_honour_is_refused_by_name_and_line(text, expected):
    [refusal] = refusals(text)
    assert refusal.startswith("web.nomad" + expected)


def test_problems_from_every_stage_come_together_in_the_files_order():
    text = source(top='variable "v" {}', job="priority = 0", group=r'meta { a = "\q" }', task="user = 1")
    assert [refusal.split(":")[1] for refusal in refusals(text)] == ["1", "3", "5", "8"]


def test_warnings_have_their_lines():
    text = source(task="resources { iops = 5 }\nkill_timeout = 30")
    assert sorted(map(str, read_job(text, filename="f").warnings)) == [
        "f:8: resources.iops is deprecated; it has no effect; remove it",
        'f:9: kill_timeout has no unit, so it is 30 nanoseconds; for seconds, write "30s"',
    ]


# Files and limits


def test_a_file_saved_on_windows_is_the_same_job(tmp_path):
    text = using("<<E\nline\nE").rstrip() + " # no final line break"
    path = tmp_path / "web.nomad"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_job(path).job == read(path.read_bytes().decode()) == read(text)


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "No such file"), (source().encode("utf-16"), "save it as UTF-8"), (b"#" * 1_000_001, "longer")],
    ids=["missing", "utf-16", "huge"],
)
def test_a_file_that_cannot_be_read_gives_one_error(tmp_path, content, words):
    path = tmp_path / "web.nomad"
    if content:
        path.write_bytes(content)
    with pytest.raises(SpecError, match=words) as caught:
        load_job(path)
    assert [problem.where for problem in caught.value.problems] == [str(path)]


def chain(step, length):
    steps = [f"v{n} = " + step.replace("@", f"local.v{n - 1}") for n in range(1, length)]
    return ['v0 = "xx"', *steps]


def with_locals(lines):
    return source(top="locals {\n" + "\n".join(lines) + "\n}")


RUNAWAYS = {
    "doubling text": (with_locals(chain('"${@}${@}"', 60)), "expand to more than"),
    "doubling lists": (with_locals(chain("[@, @]", 40)), "expand to more than"),
    "squaring": (with_locals(["v0 = 99", *chain("@ * @", 40)[1:]]), "too large"),
    "deepening lists": (with_locals(chain("[@]", 200)), "nested more than"),
    "a chain of locals": (with_locals(chain('"a${@}"', 2000)[::-1]), "nested more than"),
    "brackets": (using("[" * 5000), "nested more than"),
    "operators": (using("1" + " + 1" * 5000), "nested more than"),
    "blocks": ("a {\n" * 5000, "nested more than"),
    "heredocs": (
        using(
            "".join(f"<<E{n}\n${{" for n in range(300))
            + "1"
            + "".join(f"}}\nE{n}\n" for n in range(300)[::-1])
        ),
        "nested more than",
    ),
    "words": ("\n".join(["a{}"] * 30_000), "words and signs"),
}


@pytest.mark.parametrize("case", RUNAWAYS)
def test_a_runaway_file_meets_a_limit(case):
    text, words = RUNAWAYS[case]
    assert words in refusals(text)[0]


def test_the_parser_is_loaded_on_first_use_and_cached_for_the_user(tmp_path):
    script = f"""
import sys
from roust_protocol.hcl import read_job
assert "lark" not in sys.modules
read_job({source()!r}, filename="f")
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)}, check=True
    )
    assert (tmp_path / "roust" / "hcl-grammar").stat().st_size > 0


# Any input at all

ATOMS = ["0", "-1", "1.5", "1e99", "true", "null", '""', '"5s"', '"batch"', r'"\u0000"', r'"\ud800"', "a.b"]
FORMS = ["[@, @]", "{ a = @ }", "{ (@) = @ }", "@[@]", "@.a", "(@ ? @ : @)", "@ % @", "@ * @", "@ == @", "!@"]
FORMS += ['"a${@}"', "list(@)", "set(@)", "object(@)", "tuple(@)", "(<<-E\n ${@}\nE\n)"]
SLOTS = {
    "top": [variable("type = @", "default = @"), "variables { v = @ }", "locals { v = @ }"],
    "job": ["id = @", "type = @", "datacenters = @", "meta = @", "update { healthy_deadline = @ }"],
    "group": ["count = @", "restart { attempts = @ }", "reschedule { delay = @ }", "task = @"],
    "task": ["kill_signal = @", "kill_timeout = @", "env { a = @ }", "logs { disabled = @ }"],
    "config": ["args = @", "work_dir = @"],
}
SCRAPS = [*'{}[]()"\\\n\r\0=,.:?~*#\ud800é', "${", "%{", "$${", "<<E\n", "\nE\n", "/*", "for ", "task ", "::"]


@st.composite
def job_files(draw):
    block = draw(st.sampled_from(list(SLOTS)))
    piece = draw(st.sampled_from(SLOTS[block]))
    for form in draw(st.lists(st.sampled_from(FORMS), max_size=3)):
        piece = piece.replace("@", form, 1)
    while "@" in piece:
        piece = piece.replace("@", draw(st.sampled_from([*ATOMS, "var.v", "local.v", "string"])), 1)
    text = source(**{block: piece})
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(SCRAPS)) + text[start + draw(st.integers(0, 8)) :]
    return text


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(job_files() | st.text(max_size=40))
def test_any_text_gives_a_job_that_can_be_stored_or_problems_with_places(text):
    try:
        job = read(text)
    except SpecError as error:
        assert error.problems
        assert all(problem.where.startswith("web.nomad") for problem in error.problems)
    else:
        assert json.decode(json.encode(job), type=Job) == job


@pytest.mark.skipif(not (SHARED / "jobs").is_dir(), reason="the third-party job files are not in ../shared")
def test_real_nomad_jobs_are_refused_only_for_using_what_is_not_supported():
    for path in (SHARED / "first-jobs").glob("*.nomad"):
        assert load_job(path).job.groups
    for path in (SHARED / "jobs").rglob("*.nomad.hcl"):
        try:
            load_job(path)
        except SpecError as error:
            others = {problem.cause for problem in error.problems if "not supported" not in problem.cause}
            # Nomad too refuses the first, and makes up for the second with the proxy of a service mesh.
            assert others <= {"task has no driver", "there is no task to run"}, path


def test_a_misspelt_required_field_is_one_problem_and_not_two():
    with pytest.raises(SpecError) as refusal:
        read_job(source().replace("command", "comand"), filename="job.hcl")
    assert [problem.cure for problem in refusal.value.problems] == ['did you mean "command"?']
