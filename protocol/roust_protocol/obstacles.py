"""Why a connection to the cluster cannot be made, in the user's words."""

import ssl
import time

from roust_protocol.credentials import Credential
from roust_protocol.errors import Denied, RoustError, Unreachable
from roust_protocol.reasons import utc


def unanswered(credential: Credential) -> Unreachable:
    cure = (
        "check that `roust server` runs there, and that no firewall blocks the port"
        if credential.ca
        else "check that it is running (`roust dev ps`, `roust dev up`)"
    )
    return Unreachable(
        f"cannot reach the cluster at {', '.join(credential.servers)}: no server answers; {cure}"
    )


def obstacle_behind(error: Exception, credential: Credential) -> RoustError | None:
    """If it is one that trying again will not remove."""
    place = f"the cluster at {', '.join(credential.servers)}"
    what, cure = ("token", "get a new one")
    if credential.role == "node":
        what, cure = "node's credential", "start the agent with --join and a new token"
    if isinstance(error, ssl.SSLCertVerificationError):
        if "expired" in error.verify_message:
            return Unreachable(
                f"the certificate of {place} has expired; check this machine's clock, and theirs"
            )
        return Denied(f"{place} is not the one that this {what} is for; {cure} from that cluster")
    if not any(word in str(error).lower() for word in ("authorization", "authentication")):
        return None
    if (expiry := credential.expires_at) and expiry <= time.time():
        return Denied(f"this {what} expired at {utc(expiry)}; {cure}")
    return Denied(f"{place} refused this {what}: it was revoked, or is for another cluster; {cure}")
