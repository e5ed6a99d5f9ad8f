"""Which step brings the bus closer to the roster."""

import pytest

from roust_protocol.model.members import Server
from roust_server.bus.administration import Group, Peer
from roust_server.bus.copies import Stream
from roust_server.supervisor.alignment import align

NAMELESS = Peer("Server name unknown at this time (peerID: x)", "x")


class Bus:
    """Notes what it is asked to do. tests/cluster shows that the real one does it."""

    def __init__(self, copies, held):
        self.stream = Stream(
            {"name": "log", "num_replicas": copies}, Group("s0-id", replicas=[up(n) for n in range(1, held)])
        )
        self.asked = []

    async def expel(self, peer):
        self.asked.append(peer.name)

    async def streams(self):
        return [self.stream]

    async def resize(self, stream, copies):
        self.asked.append(copies)


def up(number):
    return Peer(f"s{number}-id", str(number), active=1)


async def steps(servers, peers, *, running=None, copies=3, held=3):
    bus, roster = Bus(copies, held), tuple(Server(f"s{n}", "id", "host", n) for n in range(servers))
    await align(roster, running or servers, Group("s0-id", replicas=peers), bus, bus)
    return bus.asked


async def test_a_server_is_expelled_only_if_it_is_both_removed_and_silent():
    assert await steps(2, [up(1), Peer("s2-id", "2")], held=2) == ["s2-id"]
    assert await steps(3, [up(1), Peer("s2-id", "2")], running=2) == []
    assert await steps(3, [up(1), up(2), up(3)]) == []  # it has joined, and our roster is a moment old


async def test_a_peer_whose_name_the_bus_has_forgotten_stays_while_it_could_be_a_member():
    assert await steps(3, [up(1), NAMELESS], running=2) == []
    assert await steps(3, [up(1), up(2), NAMELESS]) == [NAMELESS.name]


@pytest.mark.parametrize(
    ("servers", "running", "copies", "held", "expected"),
    [
        (2, 2, 3, 2, []),
        (3, 3, 3, 2, [2]),
        (3, 3, 2, 2, [3]),
        (4, 4, 3, 3, []),
        (5, 4, 3, 3, []),
        (5, 5, 3, 3, [5]),
        (4, 4, 5, 4, []),
        (3, 3, 5, 3, [3]),
        (7, 7, 5, 5, []),
    ],
)
async def test_the_log_gets_three_copies_or_five(servers, running, copies, held, expected):
    peers = [up(n) for n in range(1, servers)]
    assert await steps(servers, peers, running=running, copies=copies, held=held) == expected
