"""The one place that says who may ask what. Every request passes it, however it reached the leader."""

from typing import assert_never

from roust_protocol import requests
from roust_protocol.errors import Denied, quoted
from roust_protocol.model.members import KEYHOLDER, Token
from roust_protocol.model.rights import EVERY_NAMESPACE, Capability, Rights
from roust_server.state.state import State

_KEYHOLDER = Token(KEYHOLDER, KEYHOLDER, "", Rights(("management",)), KEYHOLDER, 0.0)


def authorise(state: State, token_id: str, body: requests.Body, now: float) -> Token:
    """Raises Denied. What it needs follows from the request alone, so a denial tells nothing of the state."""
    token = _KEYHOLDER if token_id == KEYHOLDER else state.members.tokens.get(token_id)
    if token is None:
        raise Denied(
            "permission denied: the token was revoked, or the cluster does not know it; get a new one"
        )
    if token.has_expired(now):
        raise Denied(f'permission denied: the token "{token.name}" has expired; get a new one')
    enough, namespace = _needs(body)
    if enough and not any(token.rights.allow(capability, namespace) for capability in enough):
        lacking = enough[0] + (f" in namespace {quoted(namespace)}" if namespace else "")
        raise Denied(f'permission denied: the token "{token.name}" lacks {lacking}; use one that has it')
    return token


def _needs(body: requests.Body) -> tuple[tuple[Capability, ...], str]:
    """The capabilities of which any one is enough, and the namespace that it must be for."""
    match body:
        case requests.GetCluster() | requests.GetOwnToken():
            return (), ""
        case requests.ListJobs():  # the answer holds only what the token may list
            return () if body.namespace == EVERY_NAMESPACE else ("list-jobs",), body.namespace
        case (
            requests.GetJob()
            | requests.ListVersions()
            | requests.ListJobAllocs()
            | requests.ListEvaluations()
        ):
            return ("read-job",), body.job.namespace
        case requests.GetAlloc() | requests.GetEvaluation():
            return ("read-job",), body.namespace
        case requests.RunJob() | requests.StopJob():
            return ("submit-job",), body.job.namespace
        case requests.ScaleJob():  # whoever may submit the job could change its count that way
            return ("scale-job", "submit-job"), body.job.namespace
        case requests.ActOnAlloc():
            return ("alloc-lifecycle",), body.namespace
        case requests.ReadLog():
            return ("read-logs",), body.namespace
        case requests.ListNodes() | requests.GetNode() | requests.ListNodeAllocs() | requests.ListDrains():
            return ("node-read", "node-write"), ""
        case requests.DrainNode() | requests.CancelDrain() | requests.SetEligibility() | requests.PurgeNode():
            return ("node-write",), ""
        case requests.ListServers():
            return ("operator-read",), ""
        case requests.EnrolNode():
            return ("join-node",), ""
        case requests.AddServer():
            return ("join-server",), ""
        case (
            requests.RevokeNode()
            | requests.RemoveServer()
            | requests.CreateToken()
            | requests.RevokeToken()
            | requests.ListTokens()
            | requests.ReadBackup()
            | requests.RecoverCluster()
            | requests.ResumeCluster()
        ):
            return ("management",), ""
        case _:
            assert_never(body)
