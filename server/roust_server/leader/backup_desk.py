"""The cuts of the state that clients are reading as backups. A cut shares its records with the state."""

from roust_protocol.errors import NotFound
from roust_protocol.requests import ReadBackup
from roust_protocol.views import BackupPage
from roust_server.log.backups import BackupCut
from roust_server.state.state import State
from roust_server.world import World

MAX_CUTS = 3
_ABANDONED_AFTER = 60.0


class BackupDesk:
    def __init__(self, state: State, world: World) -> None:
        self._state = state
        self._world = world
        self._cuts: dict[str, tuple[BackupCut, float]] = {}  # with when each was last read, oldest first

    def page(self, read: ReadBackup, now: float) -> BackupPage:
        """Call this only when all of the state is acknowledged. Raises NotFound."""
        world, name = self._world, read.cut or self._take_cut(now)
        if name not in self._cuts:
            raise NotFound("the backup was interrupted by a change of leader, or by other backups; try again")
        cut, _ = self._cuts.pop(name)
        self._cuts[name] = cut, now
        return BackupPage(
            name, cut.header, *cut.page(read.start, world.settings.frame_size, world.new_seed())
        )

    def drop_abandoned(self, now: float) -> None:
        self._cuts = {name: held for name, held in self._cuts.items() if now - held[1] < _ABANDONED_AFTER}

    def _take_cut(self, now: float) -> str:
        if len(self._cuts) >= MAX_CUTS:
            del self._cuts[next(iter(self._cuts))]
        name = self._world.new_seed().hex()
        self._cuts[name] = BackupCut(self._state, self._world.authority, now), now
        return name
