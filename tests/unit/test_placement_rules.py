import pytest
from msgspec.structs import replace

from roust import Affinity, Constraint, Device, Job, Resources, Spread, Target
from roust_protocol.errors import SpecError
from roust_protocol.model.operators import holds
from roust_protocol.model.validation import check_job
from tests.sim.jobs import group, service, task

RACK = "${meta.rack}"


def rule(operator, value="", attribute=RACK):
    return Constraint(attribute=attribute, operator=operator, value=value)


def spread(*percents, **options):
    targets = tuple(Target(value=value, percent=percent) for value, percent in percents)
    return Spread(**{"attribute": RACK} | options, targets=targets)


def refusal(job):
    with pytest.raises(SpecError) as refused:
        check_job(job)
    (problem,) = refused.value.problems
    assert problem.cure
    return problem


@pytest.mark.parametrize(
    ("constraint", "words"),
    [
        (rule("regex", "a"), 'did you mean "regexp"'),
        (rule("regexp", "(a"), "is not valid: missing )"),
        (rule("regexp", r"(a)\1"), "invalid escape sequence"),
        (rule("regexp", "(a?){500}"), "the limit is 256"),
        (rule("regexp", "(abc|de){500}"), "the limit is 256"),
        (rule("regexp", r"[\pL-]{20}"), "the limit is 256"),
        (rule("regexp", r"\pL{1000}"), "too large"),
        (rule("version", ">= 1.2, soon"), '"soon" is not a comparison with a version'),
        (rule("version", "> 1.2.3," * 20), "longer than 128 characters"),
        (rule("semver", "~> 1.2"), 'semver has no "~>"'),
        (rule("="), "has no value"),
        (rule("=", "a", attribute=""), "has no attribute"),
        (rule("=", "a" * 5000), "over 4096 characters"),
        (rule("is_set", "true"), "takes no value"),
        (rule("distinct_hosts", "maybe"), "not a boolean"),
        *((rule("distinct_property", limit), "not a number of allocs") for limit in ("0", "-1", "²", RACK)),
    ],
)
def test_a_bad_constraint_is_refused_with_its_place_cause_and_cure(constraint, words):
    problem = refusal(service("web", tasks=(task(constraints=(rule("=", "r1"), constraint)),)))
    assert problem.where == 'job "web", group "g", task "main"'
    assert problem.path[:6] == ("groups", 0, "tasks", 0, "constraints", 1)
    assert words in f"{problem.cause}; {problem.cure}"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"affinities": (Affinity(attribute=RACK, value="a", weight=0),)}, "a weight of 0"),
        ({"affinities": (Affinity(operator="distinct_hosts"),)}, '"distinct_hosts" is not supported'),
        ({"spreads": (spread(weight=0),)}, "out of range"),
        ({"spreads": (spread(("a", 60), ("*", 50)),)}, "add up to 110 percent"),
        ({"spreads": (spread(("a", 10), ("a", 10)),)}, 'two targets for "a"'),
        ({"spreads": (spread(*((str(n), 0) for n in range(257))),)}, "257 targets"),
        ({"spreads": (spread(),) * 8, "constraints": (rule("distinct_property"),)}, "the limit is 8"),
        ({"constraints": (rule("=", "a"),) * 65}, "the limit is 64"),
        ({"constraints": tuple(rule("=", "a", f"${{meta.{n}}}") for n in range(33))}, "32 variables"),
        ({"constraints": tuple(rule("<", str(n)) for n in range(33))}, "32 different tests"),
        ({"constraints": tuple(rule("version", f">{n}," * 16 + "<9") for n in (1, 2))}, "32 different tests"),
        ({"constraints": (rule("regexp", "${meta.a}"), rule("regexp", "${meta.b}"))}, "add up"),
        ({"constraints": tuple(rule("regexp", "a{200}", each) for each in (RACK, "${meta.b}"))}, "add up"),
    ],
)
def test_bad_preferences_and_too_many_rules_are_refused_on_a_job_or_a_group(options, words):
    assert words in refusal(service("web", **options)).cause
    assert words in refusal(replace(service("web"), **options)).cause


@pytest.mark.parametrize(
    ("pattern", "match"),
    [
        (f"^({'|'.join(f'{n}-web.eu.example.com' for n in range(100))})$", "99-web.eu.example.com"),
        (r"^\p{Lu}[\pL\d]+$", "Zürich2"),
    ],
    ids=["a hundred names", "letters"],
)
def test_a_regexp_that_is_long_but_cheap_is_accepted(pattern, match):
    assert not check_job(service("web", constraints=(rule("regexp", pattern),)))
    assert holds("regexp", match, pattern) and not holds("regexp", f"-{match}", pattern)


def test_the_constraints_of_a_device_are_checked_too():
    device = Device(name="gpu", constraints=(rule("regexp", "(", "${device.model}"),))
    job = service("web", tasks=(replace(task(), resources=Resources(devices=(device,))),))
    assert refusal(job).path[-5:] == ("devices", 0, "constraints", 0, "value")


def test_each_of_a_thousand_groups_may_be_pinned_to_its_own_node():
    pins = (rule("=", f"n{number}", "${node.unique.name}") for number in range(1000))
    assert not check_job(Job(id="web", groups=tuple(group(pin.value, constraints=(pin,)) for pin in pins)))


@pytest.mark.parametrize(
    ("attribute", "words"),
    [("${node.datacentre}", 'did you mean "node.datacenter"'), ("meta.rack", "plain text")],
)
def test_an_attribute_that_no_node_can_have_draws_a_warning(attribute, words):
    (warning,) = check_job(service("web", constraints=(rule("!=", "a", attribute),)))
    assert words in f"{warning.cause}; {warning.cure}"


@pytest.mark.parametrize(
    "constraint", [rule("=", "rack-${meta.row}"), rule("=", "a-b", "${meta.rack}-${meta.row}")]
)
def test_a_variable_within_a_text_draws_a_warning(constraint):
    (warning,) = check_job(service("web", constraints=(constraint,)))
    assert "is not one whole variable" in warning.cause
