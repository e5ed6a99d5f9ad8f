"""Unless a test says otherwise, each answer here is also Nomad's."""

import pytest

from roust_protocol.model.operators import COMPARISONS, holds


@pytest.mark.parametrize(
    ("left", "operator", "right", "expected"),
    [
        ("linux", "=", "linux", True),
        ("linux", "==", "Linux", False),
        ("linux", "is", "linux", True),
        ("2", "=", "2.0", False),
        ("linux", "!=", "plan9", True),
        ("linux", "not", "linux", False),
        ("2", "<", "10", True),
        ("2.5", "<", "1e2", True),
        ("2", ">=", "2.0", True),
        ("2", "<=", "-1", False),
        ("9007199254740993", ">", "9007199254740992", True),
        ("10", "<", "a", True),
        ("1.10.0", "<", "1.9.0", True),
        ("abc", "regexp", "b", True),
        ("abc", "regexp", "^b", False),
        ("café", "regexp", "(?i)^CAF.$", True),
        (" a , b,c", "set_contains", "b, a", True),
        ("a,b", "set_contains_all", "a,c", False),
        ("a,b", "set_contains_any", "a,c", True),
        ("ab", "set_contains_any", "a,b", False),
        ("", "is_set", "", True),
        ("", "is_not_set", "", False),
    ],
)
def test_an_operator_compares_two_values(left, operator, right, expected):
    assert holds(operator, left, right) is expected


@pytest.mark.parametrize(
    ("version", "requirement", "as_version", "as_semver"),
    [
        ("1.10.0", ">= 1.9, < 2", True, True),
        ("2.0.0", ">= 1.9, < 2", False, False),
        ("v1.2.0+build", "1.2", True, True),
        ("1.2.3.4", "> 1.2.3", True, True),
        ("1.6.0-beta", ">= 1.0", False, True),
        ("6.1.0-18-amd64", ">= 5", False, True),
        ("1.6.0-beta", ">= 1.6.0", False, False),
        ("1.6.0-beta", "!= 1.6.0", True, True),
        ("1.2.3-beta.10", "> 1.2.3-beta.2", True, True),
        ("1.2.3-1", "< 1.2.3-beta", True, True),
        ("1.3.0-beta", "> 1.2.3-beta", False, True),
        ("bookworm", "!= 1", False, False),
    ],
)
def test_only_semver_lets_a_prerelease_into_any_range(version, requirement, as_version, as_semver):
    assert (holds("version", version, requirement), holds("semver", version, requirement)) == (
        as_version,
        as_semver,
    )


@pytest.mark.parametrize(
    ("requirement", "admitted"),
    [
        ("~> 1", ["1.1", "1.2", "1.2.9", "1.3.0", "2.0"]),
        ("~> 1.2", ["1.2", "1.2.9", "1.3.0"]),
        ("~> 1.2.0", ["1.2", "1.2.9"]),
        ("~> 1.2.9-beta", ["1.2.9-rc"]),
    ],
)
def test_the_pessimistic_operator_lets_only_the_last_number_grow(requirement, admitted):
    versions = ["1.1", "1.2", "1.2.9-rc", "1.2.9", "1.3.0", "2.0"]
    assert [version for version in versions if holds("version", version, requirement)] == admitted


def test_what_a_node_lacks_differs_from_every_value_and_meets_nothing_else():
    def passing(left, right):
        return {operator for operator in COMPARISONS if holds(operator, left, right)}

    assert passing(None, "1") == {"!=", "not", "is_not_set"}
    assert passing("1", None) == {"!=", "not", "is_set"}
    assert passing(None, None) == {"is_not_set"}


def test_a_bad_pattern_or_requirement_from_a_node_matches_nothing():
    assert not holds("regexp", "(", "(") and not holds("version", "1", "soon")


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert not holds("regexp", "a" * 1000 + "!", "^(a+)+$")
