"""The one place that says who may ask what. Every request passes it, however it reached the leader."""

from typing import assert_never, get_args

from roust_protocol import commands, node_requests, queries, requests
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
    if isinstance(body, queries.PageAllocs):
        return bool(body.node)
    return isinstance(body, queries.ReadEvents) and "Node" in body.topics


def _unless_filtered(capability: Capability, namespace: str) -> _Need:
    """An answer about every namespace holds only what the token may see."""
    return () if namespace == EVERY_NAMESPACE else (capability,), namespace


def _needs(body: requests.Body) -> _Need:
    if isinstance(body, queries.AboutJob):
        return ("read-job",), body.job.namespace
    match body:
        case queries.GetCluster() | queries.GetOwnToken() | queries.ListNamespaces():
            return (), ""
        case queries.GetNamespace():
            return get_args(JobCapability), body.name
        case queries.ListJobs() | queries.PageJobs():
            return _unless_filtered("list-jobs", body.namespace)
        case (
            queries.GetAlloc()
            | queries.GetAllocDetail()
            | queries.GetEvaluation()
            | queries.GetRollout()
            | queries.PageEvaluations()
            | queries.PageRollouts()
            | queries.PageAllocs()
        ):
            return _unless_filtered("read-job", body.namespace)
        case queries.ReadEvents() if not body.topics and body.namespace != EVERY_NAMESPACE:
            return ("read-job", *_READ_NODES), body.namespace
        case queries.ReadEvents():
            return _unless_filtered("read-job", body.namespace) if body.topics.keys() - {"Node"} else ((), "")
        case commands.DispatchJob():
            return ("dispatch-job",), body.job.namespace
        case commands.ForceLaunch():
            return ("submit-job", "dispatch-job"), body.job.namespace
        case commands.RunJob() | commands.RevertJob() | commands.StopJob() | commands.EvaluateJob():
            return ("submit-job",), body.job.namespace
        case requests.PlanJob():
            return _needs(body.run)
        case commands.ScaleJob():  # whoever may submit the job could change its count that way
            return ("scale-job", "submit-job"), body.job.namespace
        case commands.ActOnAlloc():
            return ("alloc-lifecycle",), body.namespace
        case node_requests.GetAllocUsage():
            return ("read-job",), body.namespace
        case node_requests.ReadLog():
            return ("read-logs", "read-fs"), body.namespace
        case node_requests.OfFile():
            return ("read-fs",), body.namespace
        case node_requests.OpenExec() | node_requests.OfSession():
            return ("alloc-exec",), body.namespace
        case (
            queries.ListNodes()
            | queries.PageNodes()
            | queries.GetNode()
            | queries.ListNodeAllocs()
            | queries.ListDrains()
            | queries.ListNodePools()
            | queries.GetNodePool()
            | node_requests.GetNodeUsage()
            | node_requests.GetNodeMeta()
        ):
            return _READ_NODES, ""
        case (
            commands.DrainNode()
            | commands.CancelDrain()
            | commands.SetEligibility()
            | commands.PurgeNode()
            | node_requests.ApplyNodeMeta()
        ):
            return ("node-write",), ""
        case queries.ListServers() | queries.GetScheduling():
            return ("operator-read",), ""
        case commands.EnrolNode():
            return ("join-node",), ""
        case commands.AddServer():
            return ("join-server",), ""
        case (
            commands.RevokeNode()
            | commands.RemoveServer()
            | commands.CreateToken()
            | commands.RevokeToken()
            | queries.ListTokens()
            | commands.ApplyNamespace()
            | commands.DeleteNamespace()
            | commands.ConfigureScheduling()
            | commands.ApplyNodePool()
            | commands.DeleteNodePool()
            | commands.CollectGarbage()
            | requests.ReadBackup()
            | commands.RecoverCluster()
            | commands.ResumeCluster()
        ):
            return ("management",), ""
        case _:
            assert_never(body)
