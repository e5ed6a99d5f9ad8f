import pytest
from hypothesis import given
from hypothesis import strategies as st

from roust_gateway.errors import HttpError
from roust_gateway.filters import parse_filter

JOB = {
    "ID": "web",
    "ParentID": "",
    "Priority": 50,
    "Stop": False,
    "Periodic": None,
    "Datacenters": ("dc1", "dc2"),
    "Meta": {"team": "blue", "a.b": "é"},
    "TaskGroups": [{"Name": "g", "Count": 2}, {"Name": "h", "Count": 0}],
}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ('ID == "web"', True),
        ("ID == web", True),
        ("ID != `web`", False),
        ("Priority == 50 and Stop == false", True),
        ('ParentID == "" and Periodic is not nil', False),
        ("Periodic is nil", True),
        ("ParentID is empty and Meta is not empty", True),
        ("Stop is empty", False),
        ('"dc1" in Datacenters', True),
        ('"dc" in Datacenters', False),
        ('Datacenters not contains "dc3"', True),
        ('ID contains "e"', True),
        ("team in Meta", True),
        ('Meta.team == "blue"', True),
        ('Meta["a.b"] == "\\u00e9"', True),
        ('"/Meta/team" == blue', True),
        ('Meta.owner == ""', False),
        ('Meta.owner != "x"', True),
        ("TaskGroups.1.Name == h", True),
        ('ID matches "^w.b$"', True),
        ('ID not matches "^w"', False),
        ('ID == "x" and ID == "y" or ID == "web"', True),
        ('ID == "x" and (ID == "y" or ID == "web")', False),
        ('not ID == "x" and not not ID == "web"', True),
        ("any TaskGroups as g { g.Count == 0 }", True),
        ("all TaskGroups as i, g { g.Count == 2 }", False),
        ('any Meta as key, value { key == "team" and value == "blue" }', True),
        ('any Meta as key { key == "blue" }', False),
    ],
)
def test_a_filter_means_what_it_does_in_nomad(text, holds):
    assert parse_filter(text)(JOB) is holds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("((", "makes no sense"),
        ('ID = "web"', "character 4"),
        ('Id == "web"', 'no field "Id"'),
        ("any TaskGroups as g { g.Tasks is empty }", 'no field "Tasks"; choose from Count, Name'),
        ('ID matches "("', "not a regular expression"),
        ('ID == "\\q"', "bad escape"),
        ("not " * 600 + "ID == web", "over 2000 characters"),
        ("any Meta as a { any Meta as b { any Meta as c { a == b } } }", "more than 2"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(text, cause):
    with pytest.raises(HttpError, match=cause) as refusal:
        parse_filter(text)(JOB)
    assert refusal.value.status == 400


def test_a_pattern_that_makes_other_engines_backtrack_for_ever_is_answered():
    assert not parse_filter('ID matches "^(a+)+$"')({"ID": "a" * 200 + "b"})


WORDS = [
    *JOB,
    *[
        "==",
        "!=",
        "is",
        "not",
        "in",
        "contains",
        "matches",
        "and",
        "or",
        "any",
        "all",
        "as",
        "(",
        ")",
        "{",
        "}",
        ",",
        ".",
        "0",
        "nil",
        "empty",
        '"x"',
        '"/"',
        "`(`",
    ],
]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=9).map(" ".join))
def test_any_text_gives_a_verdict_or_a_refusal(text):
    try:
        assert parse_filter(text)(JOB) in (True, False)
    except HttpError as error:
        assert error.status == 400
