"""The one place that says who may ask what. Every request passes it, however it reached the leader."""

from typing import assert_never, get_args

from roust_protocol import requests
from roust_protocol.errors import Denied, quoted
from roust_protocol.model.members import KEYHOLDER, Token
from roust_protocol.model.rights import EVERY_NAMESPACE, Capability, JobCapability, Rights
from roust_server.state.state import State

_KEYHOLDER = Token(KEYHOLDER, KEYHOLDER, "", Rights(("management",)), KEYHOLDER, 0.0)
_READ_NODES: tuple[Capability, ...] = ("node-read", "node-write")

_Need = tuple[tuple[Capability, ...], str]  # capabilities of which any one is enough, and their namespace


def authorise(state: State, token_id: str, body: requests.Body, now: float) -> Token:
    """Raises Denied. What it needs follows from the request alone, so a denial tells nothing of the state."""
    token = _KEYHOLDER if token_id == KEYHOLDER else state.members.tokens.get(token_id)
    if token is None:
        raise Denied(
            "permission denied: the token was revoked, or the cluster does not know it; get a new one"
        )
    if token.has_expired(now):
        raise Denied(f'permission denied: the token "{token.name}" has expired; get a new one')
    _demand(token, *_needs(body))
    if _asks_about_nodes_too(body):
        _demand(token, _READ_NODES, "")
    return token


def may_read_nodes(token: Token) -> bool:
    return any(map(token.rights.allow, _READ_NODES))


def _demand(token: Token, enough: tuple[Capability, ...], namespace: str) -> None:
    if enough and not any(token.rights.allow(capability, namespace) for capability in enough):
        lacking = enough[0] + (f" in namespace {quoted(namespace)}" if namespace else "")
        raise Denied(f'permission denied: the token "{token.name}" lacks {lacking}; use one that has it')


def _asks_about_nodes_too(body: requests.Body) -> bool:
    if isinstance(body, requests.PageAllocs):
        return bool(body.node)
    return isinstance(body, requests.ReadEvents) and "Node" in body.topics


def _unless_filtered(capability: Capability, namespace: str) -> _Need:
    """An answer about every namespace holds only what the token may see."""
    return () if namespace == EVERY_NAMESPACE else (capability,), namespace


def _needs(body: requests.Body) -> _Need:
    if isinstance(body, requests.AboutJob):
        return ("read-job",), body.job.namespace
    match body:
        case requests.GetCluster() | requests.GetOwnToken() | requests.ListNamespaces():
            return (), ""
        case requests.GetNamespace():
            return get_args(JobCapability), body.name
        case requests.ListJobs() | requests.PageJobs():
            return _unless_filtered("list-jobs", body.namespace)
        case (
            requests.GetAlloc()
            | requests.GetAllocDetail()
            | requests.GetEvaluation()
            | requests.GetRollout()
            | requests.PageEvaluations()
            | requests.PageRollouts()
            | requests.PageAllocs()
        ):
            return _unless_filtered("read-job", body.namespace)
        case requests.ReadEvents():
            return _unless_filtered("read-job", body.namespace) if body.topics.keys() - {"Node"} else ((), "")
        case requests.RunJob() | requests.RevertJob() | requests.StopJob() | requests.EvaluateJob():
            return ("submit-job",), body.job.namespace
        case requests.ScaleJob():  # whoever may submit the job could change its count that way
            return ("scale-job", "submit-job"), body.job.namespace
        case requests.ActOnAlloc():
            return ("alloc-lifecycle",), body.namespace
        case requests.GetAllocUsage():
            return ("read-job",), body.namespace
        case requests.ReadLog():
            return ("read-logs",), body.namespace
        case requests.OfFile():
            return ("read-fs",), body.namespace
        case requests.OpenExec() | requests.OfSession():
            return ("alloc-exec",), body.namespace
        case (
            requests.ListNodes()
            | requests.PageNodes()
            | requests.GetNode()
            | requests.ListNodeAllocs()
            | requests.ListDrains()
            | requests.GetNodeUsage()
            | requests.GetNodeMeta()
        ):
            return _READ_NODES, ""
        case (
            requests.DrainNode()
            | requests.CancelDrain()
            | requests.SetEligibility()
            | requests.PurgeNode()
            | requests.ApplyNodeMeta()
        ):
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
            | requests.ApplyNamespace()
            | requests.DeleteNamespace()
            | requests.CollectGarbage()
            | requests.ReadBackup()
            | requests.RecoverCluster()
            | requests.ResumeCluster()
        ):
            return ("management",), ""
        case _:
            assert_never(body)
