"""Signal names, as job files and commands write them."""

from signal import Signals

from roust_protocol.errors import closest


def signal_named(name: str) -> Signals:
    """The signal for "SIGHUP", "HUP" or "hup". Raises ValueError for a name that Linux lacks."""
    full = "SIG" + name.upper().removeprefix("SIG")
    if full not in Signals.__members__:
        meant = closest(full[3:], [known[3:] for known in Signals.__members__])
        cure = f'did you mean "SIG{meant[0]}"?' if meant else 'use a name such as "SIGTERM" or "SIGHUP"'
        raise ValueError(f'there is no signal "{name}"; {cure}')
    return Signals[full]
