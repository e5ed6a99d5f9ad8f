"""The daemons' timers for a run. Those of the bus's own elections cannot be changed."""

from msgspec.structs import asdict

from roust_protocol.timings import Timings

DEFAULT = Timings()
SCALED = Timings(
    heartbeat=0.75,
    node_silence=3.0,
    node_restart=10.0,
    idle_append=0.4,
    stall=0.6,
    ping=0.1,
    leader_silence=1.2,
    bus_timeout=0.8,
    collect=10.0,
    keep_receipts=90.0,
    keep_allocs=120.0,
    keep_jobs=120.0,
)


def as_hcl(timings):
    defaults = asdict(DEFAULT)
    lines = [
        f'  {name} = "{value:g}s"\n' for name, value in asdict(timings).items() if value != defaults[name]
    ]
    return f"timings {{\n{''.join(lines)}}}\n" if lines else ""
