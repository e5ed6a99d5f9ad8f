"""When a copy of a stream counts as short, and when it may be emptied."""

from roust_server.bus.administration import Group, Peer
from roust_server.supervisor.short_copies import PATIENCE, ShortCopies

GROUP = Group(leader="a", replicas=[Peer("b", active=1), Peer("c", active=1)])


def to_be_emptied(before, after, group=GROUP):
    watch = ShortCopies()
    watch.look(before, 0)
    watch.look(after, PATIENCE)
    return [name for name in "abc" if watch.may_be_emptied(name, group, after)]


def test_only_a_copy_that_is_behind_and_does_not_move_is_emptied():
    assert to_be_emptied({"a": 9, "b": 8, "c": 5}, {"a": 12, "b": 11, "c": 5}) == ["c"]
    assert to_be_emptied({"a": 5, "b": 5, "c": 5}, {"a": 6, "b": 5, "c": 5}) == []


def test_none_is_emptied_unless_its_leader_has_more_and_all_are_in_touch():
    short_leader, short_follower = {"a": 5, "b": 5, "c": 9}, {"a": 9, "b": 9, "c": 5}
    assert to_be_emptied(short_leader, short_leader) == []
    assert to_be_emptied(short_follower, {"a": 9, "c": 5}) == []
    one_away = Group(leader="a", replicas=[Peer("b"), Peer("c", active=1)])
    assert to_be_emptied(short_follower, short_follower, one_away) == []


def test_two_short_copies_take_turns():
    both = {"a": 900, "b": 500, "c": 500}
    assert to_be_emptied(both, both) == ["b"]
    assert to_be_emptied({"a": 900, "b": 0, "c": 500}, {"a": 900, "b": 100, "c": 500}) == []
