"""Files that ask for too much. Without its guard, each would run until the test's time is up."""

import pytest

from tests.unit.hcl.reading import evaluated, refusals, using, value_of

STEPS, DEEP = "takes more than 1000000 steps", "nested more than"


def chain(first, step, length):
    """Locals v0, v1 and so on, each made of the one before, which `step` writes as @."""
    steps = [f"v{n} = " + step.replace("@", f"local.v{n - 1}") for n in range(1, length + 1)]
    return "locals {\n" + "\n".join([*reversed(steps), f"v0 = {first}"]) + "\n}"


def forever(expression, **given):
    top = "locals {\nr = range(1000)\n" + "".join(f"{name} = {text}\n" for name, text in given.items()) + "}"
    return using(f"[for a in local.r : [for b in local.r : [for c in local.r : can({expression})]]]", top)


def dynamic(content):
    return f'dynamic "a" {{\nfor_each = local.r\ncontent {{\n{content}\n}}\n}}'


def repeated(text, times):
    return f'replace(format("%{times}s", ""), " ", "{text}")'


MEGABYTE = repeated("a", 10**6)
ALIASES = "a0: &a0 [1]\\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\\n" for n in range(40))
HEREDOCS = (
    "".join(f"<<E{n}\n${{" for n in range(300)) + "1" + "".join(f"}}\nE{n}\n" for n in range(300)[::-1])
)

RUNAWAYS = {
    "doubling text": (using(1, chain('"xx"', '"${@}${@}"', 60)), STEPS),
    "doubling lists": (using("local.v40", chain(1, "[@, @]", 40)), STEPS),
    "doubling types": (using(1, chain("[]", "setproduct(@, @)", 45)), STEPS),
    "comparing doubled lists": (using("local.v40 == local.v40", chain(1, "[@, @]", 40)), STEPS),
    "choosing doubled lists": (using("true ? [] : local.v40", chain(1, "[@, @]", 40)), STEPS),
    "hiding it in try": (using("try(flatten(local.v40), 1)", chain(1, "[@, @]", 40)), STEPS),
    "squaring": (using(1, chain(99, "@ * @", 40)), "too large"),
    "pow": (using("pow(9, 1e300)"), "too large"),
    "range": (using("range(1e300)"), "at most 1024"),
    "setproduct": (using("setproduct([for n in range(9) : range(1000)]...)"), STEPS),
    "a width": (using('format("%999999999999s", "")'), STEPS),
    "a precision": (using('format("%.999999999999f", 1)'), STEPS),
    "indent": (using('indent(1e12, "\\n")'), STEPS),
    "replace": (using(f'replace({MEGABYTE}, "a", {MEGABYTE})'), STEPS),
    "join": (using(f'join({MEGABYTE}, split("", {repeated("a", 10**5)}))'), STEPS),
    "a replacement": (using(f'regex_replace({MEGABYTE}, ".+", {repeated("$0", 10**5)})'), STEPS),
    "a search from every letter": (using(f'regex_replace({MEGABYTE}, "a*b|a", "")'), STEPS),
    "bcrypt": (using('bcrypt("a", 31)'), STEPS),
    "aliases": (using(f'yamldecode("{ALIASES}")'), STEPS),
    "an endless file": (using('file("/dev/zero")'), STEPS),
    "for": (forever(1), STEPS),
    "dynamic": (using("1\n" + dynamic(dynamic(dynamic(""))), "locals { r = range(1000) }"), STEPS),
    "deepening lists": (using("local.v2000", chain(1, "[@]", 2000)), DEEP),
    "deepening types": (using(1, chain("[]", "setproduct(@, [])", 2000)), DEEP),
    "JSON": (using(f"jsondecode({repeated('[', 10**5)})"), DEEP),
    "YAML": (using(f"yamldecode({repeated('- ', 10**5)})"), DEEP),
    "brackets": (using("[" * 5000), DEEP),
    "operators": (using("1" + " + 1" * 5000), DEEP),
    "splats": (using("a" + "[*]" * 5000), DEEP),
    "directives": (using('"' + "%{ if true }" * 5000 + '"'), DEEP),
    "directives in directives": (
        using(('"' + "%{ if true }" * 40 + "${") * 20 + "1" + ("}" + "%{ endif }" * 40 + '"') * 20),
        DEEP,
    ),
    "blocks": ("a {\n" * 5000, DEEP),
    "heredocs": (using(HEREDOCS), DEEP),
    "words": ("\n".join(["a{}"] * 30_000), "words and signs"),
}


@pytest.mark.parametrize("case", RUNAWAYS)
def test_a_runaway_file_meets_a_limit(case, tmp_path):
    text, words = RUNAWAYS[case]
    assert words in refusals(text, folder=tmp_path)[0]


def test_the_refusal_points_at_the_loop():
    [refusal] = refusals(using('1\ny = indent(1e12, "")\nz = 1'))
    assert refusal.startswith("web.nomad:4: ")


def test_a_pattern_that_would_backtrack_forever_is_quick():
    assert value_of(f'regex_replace("{"a" * 100}!", "(a+)+$", "")') == "a" * 100 + "!"


def test_a_long_run_of_accents_is_quick():
    assert not evaluated(using(1, "# a" + "\u0301" * 400_000 + "\u0316" * 400_000))[1]


def test_a_deep_type_is_quick():
    assert value_of(f"flatten(convert({'[' * 40}1{']' * 40}, {'list(' * 40}any{')' * 40}))") == [1]


def test_all_kinds_of_nesting_at_once_fit_on_the_stack():
    inner = "can(" * 42 + "yamlencode(setunion([local.v45]))" + ")" * 42
    text = '"' + "%{ if true }" * 26 + "${" + inner + "}" + "%{ endif }" * 26 + '"'
    blocks = "a {\n" * 45 + f"b = <<E\n${{{text}}}\nE\n" + "}\n" * 45
    assert not refusals(using("1\n" + blocks, chain(1, "[@]", 45)))


def test_a_long_chain_of_locals_may_come_in_any_order():
    assert value_of("local.v2000", chain(0, "@ + 1", 2000)) == 2000


def test_a_large_loop_may_look_things_up_in_a_large_value():
    top = """locals {
    names = [for pair in setproduct(range(100), range(100)) : "host-${pair[0]}-${pair[1]}"]
    index = { for index, name in local.names : name => index }
    }"""
    item = (
        'lookup(local.index, element(local.names, n), 0) + length(local.names) + try(local.index["a${n}"], 0)'
    )
    assert value_of(f"[for n, _ in local.names : {item}]", top) == list(range(10_000, 20_000))
