import msgspec
import pytest

from roust_agent.core.meta import applied, effective
from roust_protocol.errors import Refused
from roust_protocol.model.records import Labels
from roust_protocol.node_requests import MAX_LABELS

STATIC = {"rack": "r1", "os": "debian"}


def test_a_null_hides_a_static_key_and_forgets_any_other():
    dynamic = applied(STATIC, {"tier": "gold"}, {"rack": "r2", "os": None, "tier": None, "never set": None})

    assert dynamic == {"rack": "r2", "os": None}
    assert effective(STATIC, dynamic) == {"rack": "r2"}


@pytest.mark.parametrize("key", ["", "a b", "a..b", ".a", "a}", "a\n"])
def test_a_key_must_be_one_that_a_task_can_name(key):
    with pytest.raises(Refused, match="cannot be a meta key"):
        applied(STATIC, {}, {key: "x"})


def test_the_meta_always_fits_a_fingerprint():
    full = applied(STATIC, {}, {f"k{n}": "" for n in range(MAX_LABELS - len(STATIC))})

    with pytest.raises(Refused, match=f"limit is {MAX_LABELS}"):
        applied(STATIC, full, {"more": ""})
    grown = effective(STATIC | {"added-to-the-config": "x"}, full)
    assert msgspec.convert(grown, Labels)["added-to-the-config"] == "x"
