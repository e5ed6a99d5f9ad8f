import uuid

import pytest

from roust import NotFound, Refused
from roust_protocol.model.ids import node_id


def test_a_node_goes_by_its_name_its_id_or_the_start_of_that(sim):
    sim.join("n1", "n2")
    whole = node_id("n1")
    assert str(uuid.UUID(whole)) == whole
    assert {sim.client.node(name).node.name for name in ("n1", whole, whole[:3])} == {"n1"}
    assert sim.client.drain_node(whole).subject == sim.client.cancel_drain(whole[:8]).subject == "n1"
    sim.client.revoke_node(whole)
    assert list(sim.truth.nodes) == ["n2"] and sim.truth.members.is_revoked("n1")


def test_a_name_that_only_looks_like_the_start_of_an_id_changes_no_node(sim):
    sim.join("n1")
    for name in ("", node_id("n1")[:3]):
        with pytest.raises(NotFound):
            sim.client.purge_node(name)
    assert "n1" in sim.truth.nodes


def test_a_start_that_two_ids_share_is_refused(sim):
    namesake = next(f"m{n}" for n in range(1000) if node_id(f"m{n}")[0] == node_id("n1")[0])
    sim.join("n1", namesake)
    with pytest.raises(Refused, match="several nodes"):
        sim.client.node(node_id("n1")[0])
