import pytest

from tests.unit.hcl.reading import refusals, using, variable


@pytest.mark.parametrize(
    ("expression", "line", "words"),
    [
        ('"open', 3, "not closed on its line"),
        ("'a'", 3, "straight double quotes"),
        ("\u201ca\u201d", 3, "straight double quotes"),
        ("[1\n2]", 4, "missing comma"),
        ("{ a = 1 b = 2 }", 3, "put a comma between them"),
        ("", 3, "unexpected end of line"),
        ("1 +\n2", 3, "put the whole expression in ( )"),
        (r'"C:\data"', 3, r"\d is not an escape"),
        ('"${A:-b}"', 3, "write $${"),
        ('"%{http_code}"', 3, "write %%{"),
        ("<<E\nfine ${1}\n${A:-b}\nE", 5, "write $${"),
        ("<<E\nfine ${1}\n${var.nope}\nE", 5, '"var.nope" is not declared'),
        ("<<E\n\n%{ if true }\n%{ endfor }\nE", 5, "add %{ endif } before the %{ endfor } of line 6"),
        ('"%{ else }"', 3, "closes nothing"),
        ("<<E\ntext", 3, "close with E"),
        ("<<E \ntext\nE", 3, "remove what follows, spaces too"),
        ("\u00a01", 3, "U+00A0 looks like a space"),
        ("1\nx = 2", 4, "already set on line 3"),
        ("1 y = 2", 3, "must start a line"),
        ("1\nlogs\n{\n}", 4, "a block's { must be on its first line"),
        ("1\na { b {} }", 4, "put each on a line of its own"),
        ('1\ntask "${var.t}" {}', 4, "a block's label cannot hold ${ }"),
        ("{ a.b = 1 }", 3, "put it in quotes"),
        ("1 / 0", 3, "divides by zero"),
        ("1e999999999", 3, "too large"),
        ('"a" + 1', 3, 'expected a number, found "a"'),
        ("size + 1", 3, "var.NAME"),
        ('"a${null}"', 3, "found null"),
        ("[1][1]", 3, "has no item 1"),
        ("{ port = 1 }.prot", 3, 'did you mean "port"?'),
        ("setunion([1])[0]", 3, "make it a list"),
        ("true ? 1 : []", 3, "a mix of number and tuple has no common type"),
        ("{\nfor v in [1, 1] :\nv => v\n}", 5, "put ... after the value"),
        ('[for v in "a" : v]', 3, 'for: expected a list or a map, found "a"'),
        ('uper("a")', 3, 'there is no function named "uper"; did you mean "upper"?'),
        ("toset([])", 3, "write convert(VALUE, set(any))"),
        ('substr("a", 1)', 3, "substr(): it was given 2 argument(s); write substr(TEXT, OFFSET, LENGTH)"),
        ('upper(\nindent("a", "b"))', 4, 'indent(): SPACES: expected a number, found "a"'),
        (r'timeadd("", jsondecode("\"\\ud800\""))', 3, r'"\ud800" is not a duration'),
        ('length("a")', 3, "use strlen"),
        ("try(var.a, var.b)", 3, '"var.b" is not declared'),
        ('yamldecode("a: [")', 3, "at line 2"),
        ('1\ndynamic "a" {\ncontent {}\n}', 4, "dynamic has no for_each"),
        ('1\ndynamic "a" {\nfor_each = 2\ncontent {}\n}', 5, "for_each: expected a list or a map"),
        ('1\ndynamic "a" {\nfor_each = []\nlabel = []\ncontent {}\n}', 6, 'did you mean "labels"?'),
        ('1\ndynamic "a" {\nfor_each = range(9)\ncontent { b = a.valeu }\n}', 6, 'did you mean "value"?'),
    ],
)
def test_a_mistake_is_refused_once_on_its_line(expression, line, words):
    [refusal] = refusals(using(expression))
    assert refusal.startswith(f"web.nomad:{line}: ")
    assert words in refusal


RULE = 'validation {\ncondition = var.v > 5\nerror_message = "It must be above 5."\n}'


@pytest.mark.parametrize(
    ("top", "flags", "words"),
    [
        (variable(), {}, "pass --var v=VALUE"),
        (variable("type = number"), {"v": "many"}, '--var v: variable "v": expected a number'),
        (variable("type = list(string)"), {"v": "[a]"}, "text goes in quotes"),
        (variable("type = list(string)"), {"v": "["}, '--var v: this "[" is never closed'),
        (variable("type = object({ a = bool })"), {"v": "{}"}, 'the key "a" is missing'),
        (variable("default = [1]"), {"v": "[1, 2]"}, "which has its default's type"),
        (variable("default = 1"), {"vv": "2"}, 'did you mean "v"?'),
        (variable('type = "string"'), {}, "not a type"),
        (variable('default = upper("a")'), {}, "write a constant, or use a local"),
        (
            variable("default = 9", RULE),
            {"v": "1"},
            '--var v: variable "v" fails the validation at web.nomad:3',
        ),
        (variable("default = 1", RULE), {}, "It must be above 5."),
        (variable("default = 1", "validation = {}"), {}, '"validation" is a block'),
        (variable("default = 1") + "\nvariables { v = 2 }", {}, "already declared on line 1"),
        ("variables { v = 1 }\nlocals {\na = local.b\nb = local.a\n}", {}, "local.a depends on itself"),
    ],
)
def test_a_bad_variable_is_one_problem_however_often_it_is_used(top, flags, words):
    [refusal] = refusals(using('"${var.v}${var.v}"', top), variables=flags)
    assert words in refusal


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (using(1, "local {}"), ':1: a job file has nothing named "local"; did you mean "locals"?'),
        (using(1, "count = 1"), ':1: "count" is set outside any block'),
        (using(1) + 'job "other" {}', ":5: this is a second job"),
        (using(1).removesuffix("}\n"), ':2: this "{" is never closed'),
        ("# nothing", ": holds no job"),
    ],
)
def test_a_file_holds_one_job_with_its_variables_and_locals(text, expected):
    [refusal] = refusals(text)
    assert refusal.startswith("web.nomad" + expected)


def test_all_the_problems_of_a_file_come_at_once():
    text = using('nope()\ny = "\\q"\ndynamic "a" {}\nz = 1 / 0', 'variable "v" {}\nlocals { a = [][0] }')
    assert {refusal.split(":")[1] for refusal in refusals(text)} == {"1", "2", "4", "5", "6", "7"}
