"""Having this server's copy of a stream fetched again, once it has stopped short."""

import time
from collections import defaultdict

import structlog

from roust_server.bus.copies import Stream
from roust_server.supervisor.parts import Parts
from roust_server.supervisor.short_copies import ShortCopies

log = structlog.get_logger()


class CopyMender:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._watches: defaultdict[str, ShortCopies] = defaultdict(ShortCopies)  # by stream

    async def mend(self, streams: list[Stream]) -> bool:
        """Returns whether this server has one."""
        parts, me = self._parts, self._parts.me.bus_name
        everyone = [server.bus_name for server in parts.membership.servers]
        all_ends, found = await parts.administration.copy_ends(everyone), False
        for stream in streams:
            group, watch = stream.cluster, self._watches[stream.name]
            ends = {name: end for name, end in all_ends.get(stream.name, {}).items() if name in group.names}
            if me not in watch.look(ends, time.monotonic()):
                continue
            found = True
            if group.leader == me:
                await parts.copies.step_down(stream)
            elif group.raft_group and parts.bus.has_room and watch.may_be_emptied(me, group, ends):
                log.warning("this server's copy has stopped short, and is fetched again", stream=stream.name)
                parts.bus.copy_afresh(stream.name, group.raft_group)
                self._watches.clear()
                break
        return found
