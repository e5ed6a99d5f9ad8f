"""The schema of each driver's `config` block."""

from roust_protocol.model.declaration import Block


class RawExec(Block, frozen=True, kw_only=True):
    """A plain process, with no isolation."""

    command: str
    args: tuple[str, ...] = ()
    work_dir: str = ""  # the task's folder, if empty


DRIVER_SCHEMAS: dict[str, type[Block]] = {"raw_exec": RawExec}
