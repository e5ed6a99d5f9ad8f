"""Grants as people write them, and what they allow."""

from typing import get_args

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roust_cli.grants import grants_of, only_joins
from roust_protocol.errors import Refused
from roust_protocol.model.rights import ClusterCapability, JobCapability, Rights

JOB, CLUSTER = get_args(JobCapability), get_args(ClusterCapability)
GRANTS = st.sampled_from(CLUSTER) | st.builds(
    str.__add__, st.sampled_from((*JOB, "read", "write")), st.sampled_from(("", "@prod", "@*"))
)


def allowed(grant, namespace):
    return {
        capability for capability in (*JOB, *CLUSTER) if Rights.parse([grant]).allow(capability, namespace)
    }


@pytest.mark.parametrize(
    ("grant", "namespace", "capabilities"),
    [
        ("read-job", "default", {"read-job"}),
        ("read-job", "prod", set()),
        ("read@prod", "prod", {"list-jobs", "read-job"}),
        ("read@prod", "Prod", set()),
        ("read@prod", "prod-2", set()),
        ("write@prod", "*", set()),
        ("write@prod", "", set()),
        ("write@*", "any", set(JOB)),
        ("write@*", "", set(JOB)),
        ("node-write", "", {"node-write"}),
        ("management", "any", {*JOB, *CLUSTER}),
    ],
)
def test_a_grant_allows_just_this(grant, namespace, capabilities):
    assert allowed(grant, namespace) == capabilities


@pytest.mark.parametrize(
    ("grant", "complaint"),
    [
        ("submit-jobs", 'did you mean "submit-job"'),
        ("", "choose from list-jobs"),
        ("management@prod", "applies to the whole cluster"),
        ("read@", "cannot name a namespace"),
        ("read@prod-*", "cannot name a namespace"),
        ("read@prod\n", "cannot name a namespace"),
    ],
)
def test_a_bad_grant_is_refused_with_its_cure(grant, complaint):
    with pytest.raises(Refused, match=complaint):
        Rights.parse([grant])


@pytest.mark.parametrize(
    "sent", [{"namespaces": {"prod": ["management"]}}, {"cluster": ["read-job"]}, {"namespaces": {"": []}}]
)
def test_rights_that_no_grant_could_give_do_not_decode(sent):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(sent, Rights)


@given(st.lists(GRANTS))
def test_rights_are_shown_as_grants_that_give_the_same(grants):
    rights = Rights.parse(grants)
    assert Rights.parse(grants_of(rights).split()) == rights


def test_a_join_token_is_one_that_can_do_nothing_else():
    kinds = ("join-node", "join-node join-server", "join-node read", "management")
    assert [only_joins(Rights.parse(kind.split())) for kind in kinds] == [True, True, False, False]
