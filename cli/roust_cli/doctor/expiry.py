"""Checks of what expires: servers' certificates, nodes' credentials, and tokens."""

from collections.abc import Iterator

from roust_cli.doctor.evidence import Evidence, Unseen, seen
from roust_cli.doctor.findings import Finding, listed, problem, warning
from roust_cli.durations import roughly
from roust_cli.grants import only_joins
from roust_protocol.model.members import Token
from roust_protocol.timings import DAY

_SOON = 7 * DAY
_OVERDUE = 0.6  # the share of its life that is left; renewal was due at two thirds
_LAST_STRETCH = 0.1  # of a life: what was made to last an hour is not news all that hour


def certificates(evidence: Evidence) -> Iterator[Finding]:
    ends = {server.name: server.certificate_expires_at for server in evidence.servers_up}
    cure = "a server renews its own; its log says why it has not, such as a full disk or a wrong clock"
    yield from _unrenewed("certificate", ends, evidence.now, evidence.timings.certificate_life, cure)


def node_credentials(evidence: Evidence) -> Iterator[Finding]:
    ends = {view.node.name: view.credential_expires_at or 0.0 for view in seen(evidence.nodes)}
    cure = "start the agent, which has it renewed; once it has expired, that takes --join and a new token"
    yield from _unrenewed("credential", ends, evidence.now, evidence.timings.credential_life, cure)


def tokens(evidence: Evidence) -> Iterator[Finding]:
    visible = [seen(evidence.own_token)] if isinstance(evidence.tokens, Unseen) else evidence.tokens
    for token in visible:
        if (left := _left_if_little(token, evidence.now)) is not None:
            yield warning(
                f'the token "{token.name}" expires in {roughly(left)}',
                "tokens are not renewed; if it is still needed, `roust token create` makes another",
            )
    seen(evidence.tokens)  # the others, if they were not visible, count as skipped


def _unrenewed(what: str, ends: dict[str, float], now: float, life: float, cure: str) -> Iterator[Finding]:
    left = {name: end - now for name, end in ends.items() if end}
    if expired := [name for name in left if left[name] <= 0]:
        yield problem(f"the {what} has expired on {listed(expired)}", cure)
    if soon := [name for name in left if 0 < left[name] < _little(life)]:
        yield problem(
            f"the {what} expires within {roughly(max(left[n] for n in soon))} on {listed(soon)}", cure
        )
    if overdue := [name for name in left if _little(life) <= left[name] < life * _OVERDUE]:
        yield warning(f"the {what} is overdue for renewal on {listed(overdue)}", cure)


def _little(life: float) -> float:
    return min(_SOON, life * _LAST_STRETCH)


def _left_if_little(token: Token, now: float) -> float | None:
    if token.expires_at is None or only_joins(token.rights):
        return None
    left, life = token.expires_at - now, token.expires_at - token.created_at
    return left if 0 < left < _little(life) else None
