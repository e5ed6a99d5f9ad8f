"""A copy of a replicated bus's record of where its streams live.

nats-server deletes that record when its disk fills. If most servers lose it, they agree that there are no
streams, and delete the log as an orphan. So it is put back before nats-server starts again.
"""

import shutil
from pathlib import Path

import structlog

from roust_protocol.files import read_json, write_json, write_private, writing

log = structlog.get_logger()

Files = dict[str, bytes]  # by their paths inside the record

_SHORTEST_SNAPSHOT = 28  # bytes of header and checksum
_ESSENTIAL = ("meta.inf", "peers.idx")


class BusMetadata:
    def __init__(self, bus_folder: Path, system_account: str) -> None:
        self._record = bus_folder / "jetstream" / system_account / "_js_" / "_meta_"
        self._copy = bus_folder / "metadata.json"
        self._kept: list[tuple[Path, int, int]] = []
        self._read: list[tuple[Path, int, int]] = []

    def read_if_changed(self) -> Files | None:
        """None too if it changed while it was being read."""
        try:
            self._read = self._listing()
            if self._read == self._kept or not self._is_whole() or self._failed_snapshots("_meta_"):
                return None
            files = {str(path.relative_to(self._record)): path.read_bytes() for path, _, _ in self._read}
            return files if self._listing() == self._read else None
        except FileNotFoundError:
            return None

    def keep(self, files: Files) -> None:
        """Only what was read before nats-server last said that it still stores. Raises Unwritable."""
        write_json(self._copy, files)
        self._kept = self._read

    def repair(self) -> None:
        """Undo what a full disk did. Only while nats-server is not running. Raises RoustError."""
        for snapshot in self._failed_snapshots("*"):
            snapshot.unlink()
        if not self._copy.exists():
            return
        files = read_json(self._copy, Files)
        had_snapshot = any(name.startswith("snapshots/") for name in files)
        if self._is_whole() and (not had_snapshot or any(self._record.glob("snapshots/*"))):
            return
        draft = self._copy.with_name("metadata.new")
        shutil.rmtree(draft, ignore_errors=True)
        for name, content in files.items():
            write_private(draft / name, content)
        shutil.rmtree(self._record, ignore_errors=True)
        with writing(self._record):
            (draft / "msgs").mkdir(0o700, exist_ok=True)
            self._record.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft.rename(self._record)
        log.warning("put back the record of the bus's streams, which nats-server deletes when its disk fills")

    def _failed_snapshots(self, groups: str) -> list[Path]:
        """On a full disk nats-server leaves an empty one, for which its next start deletes the good one."""
        snapshots = self._record.parent.glob(f"{groups}/snapshots/snap.*")
        return [path for path in snapshots if path.stat().st_size < _SHORTEST_SNAPSHOT]

    def _is_whole(self) -> bool:
        files = (self._record / name for name in _ESSENTIAL)
        return (self._record / "msgs").exists() and all(
            file.exists() and file.stat().st_size for file in files
        )

    def _listing(self) -> list[tuple[Path, int, int]]:
        files = ((path, path.stat()) for path in sorted(self._record.rglob("*")) if path.is_file())
        return [(path, stat.st_size, stat.st_mtime_ns) for path, stat in files]
