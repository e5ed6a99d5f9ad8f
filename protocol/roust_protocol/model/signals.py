"""Signal names, as job files and commands write them."""

from signal import Signals

from roust_protocol.errors import did_you_mean


def signal_named(name: str) -> Signals:
    """The signal for "SIGHUP", "HUP" or "hup". Raises ValueError for a name that Linux lacks."""
    full = "SIG" + name.upper().removeprefix("SIG")
    if full not in Signals.__members__:
        cure = did_you_mean(full, Signals.__members__) or 'use a name such as "SIGTERM" or "SIGHUP"'
        raise ValueError(f'there is no signal "{name}"; {cure}')
    return Signals[full]
