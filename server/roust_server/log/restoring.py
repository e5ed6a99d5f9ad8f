"""From a backup to the state that a new log begins with."""

from typing import BinaryIO

from roust_protocol.views import BackupHeader
from roust_server.bus.authority import Authority
from roust_server.controllers import recovery
from roust_server.log.backups import read_backup
from roust_server.state.state import State


def restored(file: BinaryIO, name: str, authority: Authority, now: float) -> tuple[BackupHeader, State]:
    header, state = read_backup(file, name, authority)
    # The index stays: the next one was used by the history that was lost.
    state.apply(state.index, recovery.begin(state, now))
    return header, state
