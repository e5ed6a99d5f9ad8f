"""Do not edit: `scripts/make-blocking-stub > client/roust/blocking.pyi` writes this."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

from roust.administrator import Backup, NewToken
from roust.exec_session import ExecResult
from roust.transport import PATIENCE
from roust.waiting import Goal, Sighting
from roust_protocol import node_requests as asks
from roust_protocol import requests
from roust_protocol.credentials import Credential
from roust_protocol.hcl import JobFile
from roust_protocol.health import ServerHealth
from roust_protocol.job_plan import JobPlan
from roust_protocol.keys import Key
from roust_protocol.model.job import Job, JobType
from roust_protocol.model.members import Server, Token
from roust_protocol.model.receipts import Outcome
from roust_protocol.model.records import (
    Alloc,
    Cluster,
    Drain,
    Evaluation,
    JobSource,
    JobVersion,
    Namespace,
)
from roust_protocol.model.scheduling import Algorithm, NodePool, Scheduling
from roust_protocol.node_requests import (
    AllocUsage,
    Chunk,
    FileInfo,
    NodeMeta,
    NodeUsage,
    Stream,
    Terminal,
)
from roust_protocol.queries import EventTopic
from roust_protocol.views import (
    Admission,
    ClusterEvent,
    JobDetail,
    JobView,
    NodeView,
    Rollout,
    Roster,
)

T = TypeVar("T")

class BlockingClient:
    """Client's methods, without `await`. Threads may share it, and Ctrl-C cancels the call that waits."""
    @property
    def namespace(self) -> str: ...
    @classmethod
    def connect(
        cls,
        context: Path | None = None,
        *,
        token: str | None = None,
        namespace: str | None = None,
        patience: float = PATIENCE,
    ) -> AbstractContextManager[BlockingClient]:
        """By default with $ROUST_TOKEN, else the context in $ROUST_HOME, and in $ROUST_NAMESPACE.

        A call waits `patience` seconds for a leader.
        """
    def in_namespace(self, namespace: str) -> BlockingClient:
        """It shares this client's connection. `*` is for listing the jobs of all."""
    def wait(
        self, job: str, until: Goal | None = None, *, version: int | None = None, timeout: float | None = None
    ) -> JobView:
        """By default until a service is healthy, or a batch job has finished and succeeded.

        For a periodic or parameterized job, until it is ready to launch.

        Raises JobFailed, or TimedOut after `timeout` seconds. Given a version, it fails if another follows.
        """
    def follow_job(
        self, job: str, until: Goal | None = None, *, version: int | None = None
    ) -> Iterator[Sighting]:
        """The job's progress, up to the verdict that `wait` goes by."""
    def plan(
        self, job: Job | JobFile, *, check_index: int | None = None, preserve_counts: bool = False
    ) -> JobPlan:
        """What `run_job` would do with these arguments. It changes nothing, and raises what that would."""
    def run_job(
        self, job: Job | JobFile, *, check_index: int | None = None, preserve_counts: bool = False
    ) -> Outcome:
        """In the job's own namespace. A file's text is kept with the version.

        Raises Conflict unless the job has this `check_index`, where 0 stands for no job.
        """
    def dispatch_job(
        self,
        job: str,
        payload: bytes = b"",
        *,
        meta: dict[str, str] | None = None,
        idempotency_token: str = "",
        id_prefix: str = "",
        priority: int | None = None,
    ) -> Outcome:
        """Run a parameterized job once. The outcome's subject is the id of the child that does the work.

        If a child has the token already, the outcome names that one, and is `unchanged`.
        """
    def force_launch(self, job: str) -> Outcome:
        """Launch a periodic job now. The outcome's subject is the child's id."""
    def revert_job(self, job: str, version: int, *, prior_version: int | None = None) -> Outcome:
        """Run an earlier version again, as a new one; if given `prior_version`, only from that."""
    def scale_job(self, job: str, count: int, *, group: str = "", check_index: int | None = None) -> Outcome:
        """A job's only group need not be named."""
    def evaluate_job(self, job: str) -> Outcome:
        """Have the scheduler look at it again."""
    def stop_job(self, job: str, *, purge: bool = False) -> Outcome: ...
    def jobs(self, *, prefix: str = "", limit: int | None = None) -> list[JobView]:
        """By id."""
    def job_children(self, job: str, *, latest: int | None = None) -> list[JobView]:
        """Those of a periodic or parameterized job that have yet to be collected, oldest first.

        The `latest` few, up to 1,000, take read-job. All of them take list-jobs.
        """
    def job(self, job: str) -> JobView: ...
    def job_detail(self, job: str, version: int | None = None) -> JobDetail:
        """How it stands, with the specification of one version: by default the current one."""
    def job_source(self, job: str, version: int | None = None) -> JobSource:
        """The file that a version was run from. Raises NotFound if there was none."""
    def job_rollouts(self, job: str) -> list[Rollout]:
        """Oldest first."""
    def job_versions(self, job: str) -> list[JobVersion]: ...
    def job_allocs(self, job: str) -> list[Alloc]: ...
    def job_evaluations(self, job: str) -> list[Evaluation]: ...
    def watch_jobs(self) -> Iterator[list[JobView]]: ...
    def watch_job(self, job: str) -> Iterator[JobView]: ...
    def evaluations(self, *, prefix: str = "", job: str = "", limit: int | None = None) -> list[Evaluation]:
        """Newest first, or by falling id if there is a prefix."""
    def evaluation(self, evaluation: str) -> Evaluation: ...
    def watch_evaluation(self, evaluation: str) -> Iterator[Evaluation]: ...
    def allocs(self, *, prefix: str = "", node: str = "", limit: int | None = None) -> list[Alloc]:
        """Newest first, or by falling id if there is a prefix."""
    def alloc(self, alloc: str) -> Alloc: ...
    def watch_alloc(self, alloc: str) -> Iterator[Alloc]: ...
    def stop_alloc(self, alloc: str) -> Outcome:
        """Stop it and replace it, on another node if one has room."""
    def restart_alloc(self, alloc: str, *, task: str = "") -> Outcome: ...
    def signal_alloc(self, alloc: str, signal: str, *, task: str = "") -> Outcome: ...
    def nodes(self) -> list[NodeView]: ...
    def node(self, node: str) -> NodeView: ...
    def node_allocs(self, node: str) -> list[Alloc]:
        """Those that have not exited."""
    def watch_nodes(self) -> Iterator[list[NodeView]]: ...
    def watch_node(self, node: str) -> Iterator[NodeView]: ...
    def drains(self) -> list[Drain]:
        """The holders of the drain lock and its queue, in order."""
    def drain_node(
        self, node: str, *, deadline: float | None = None, force: bool = False, ignore_system: bool = False
    ) -> Outcome:
        """Queue for a turn. After `deadline` seconds, or if forced, the drain stops everything at once.

        The allocs of system jobs are stopped last, or with `ignore_system` not at all.
        """
    def cancel_drain(self, node: str, *, keep_ineligible: bool = False) -> Outcome: ...
    def set_eligibility(self, node: str, eligible: bool) -> Outcome: ...
    def purge_node(self, node: str) -> Outcome: ...
    def node_pools(self) -> list[NodePool]:
        """By name."""
    def node_pool(self, name: str) -> NodePool: ...
    def apply_node_pool(
        self,
        name: str,
        *,
        description: str = "",
        meta: Mapping[str, str] | None = None,
        algorithm: Algorithm | None = None,
    ) -> Outcome:
        """Create it, or replace all of its settings. With no `algorithm`, it follows the cluster's."""
    def delete_node_pool(self, name: str) -> Outcome:
        """It must have no nodes, and only dead jobs."""
    def scheduling(self) -> Scheduling: ...
    def configure_scheduling(
        self,
        *,
        algorithm: Algorithm | None = None,
        preempts: Mapping[JobType, bool] | None = None,
        check_index: int | None = None,
    ) -> Outcome:
        """Change what is given. `preempts` says, by type of job, whether it may evict less urgent work.

        Raises Refused unless the configuration's `modified_index` is `check_index`.
        """
    def logs(
        self, alloc: str, *, task: str = "", stream: Stream = "stdout", offset: int = 0, follow: bool = False
    ) -> Iterator[bytes]:
        """A task's output from the offset on (from the end, if negative). Following ends with the task."""
    def list_files(self, alloc: str, path: str = "/") -> list[FileInfo]:
        """Paths start from the alloc's folder, and cannot leave it or enter a task's secrets."""
    def stat_file(self, alloc: str, path: str) -> FileInfo:
        """Of a link, it describes what that leads to."""
    def read_file(
        self, alloc: str, path: str, *, offset: int = 0, limit: int | None = None, follow: bool = False
    ) -> Iterator[bytes]:
        """From the offset on (from the end, if negative). Following ends with the alloc."""
    def chunks(
        self, request: asks.ReadLog | asks.ReadFile, *, limit: int | None = None, follow: bool = False
    ) -> Iterator[Chunk]:
        """What `logs` and `read_file` yield, with its place. The first comes at once, even if empty."""
    def exec(self, alloc: str, command: Sequence[str], *, task: str = "", stdin: bytes = b"") -> ExecResult:
        """Run a command in a running task, and collect its output."""
    def open_exec(
        self, alloc: str, command: Sequence[str], *, task: str = "", terminal: Terminal | None = None
    ) -> AbstractContextManager[BlockingExecSession]:
        """Start a command in a running task. Leaving the block kills it, and all that it has started."""
    def alloc_usage(self, alloc: str) -> AllocUsage: ...
    def node_usage(self, node: str) -> NodeUsage: ...
    def node_meta(self, node: str) -> NodeMeta: ...
    def apply_node_meta(self, node: str, changes: Mapping[str, str | None]) -> NodeMeta:
        """None unsets a key. It returns once the node has stored the change and the leader knows of it."""
    def namespaces(self) -> list[Namespace]:
        """Those in which the token has any right."""
    def get_namespace(self, name: str) -> Namespace: ...
    def apply_namespace(
        self, name: str, *, description: str = "", meta: Mapping[str, str] | None = None
    ) -> Outcome:
        """Create it, or replace its description and meta."""
    def delete_namespace(self, name: str) -> Outcome:
        """Its jobs must be dead, and go with it."""
    def index(self) -> int:
        """Where the cluster's history stands now."""
    def events(
        self, *topics: EventTopic, keys: Sequence[str] = (), after: int | None = None
    ) -> Iterator[ClusterEvent]:
        """Changes without end: those after an index, or from when iteration begins. 0 is for all kept.

        `keys` narrows the topics to those ids, jobs or nodes. Raises EventsMissed rather than leave a gap.
        """
    def cluster(self) -> Cluster: ...
    def roster(self) -> Roster: ...
    def health(self) -> list[ServerHealth]:
        """It needs no leader. The dev cluster's servers report none."""
    def remove_server(self, name: str) -> Outcome:
        """It must have stopped, which shows that the others can do without it."""
    def backup(self) -> Backup:
        """One consistent cut of the state. If the leader changes meanwhile, it starts again."""
    def recover(self) -> Outcome:
        """Take in what the nodes run, as after a restore. It is the cure for nodes that are ahead."""
    def resume(self) -> Outcome:
        """End a recovery without the nodes that it waits for."""
    def collect_garbage(self) -> None:
        """Forget all finished jobs, allocs and evaluations, with their logs, and nodes that are down."""
    def tokens(self) -> list[Token]: ...
    def own_token(self) -> Token: ...
    def create_token(self, name: str, *grants: str, ttl: float | None = None) -> NewToken:
        """Grants are such as `node-read`, `read-job@prod` or `write@*`. An empty name gets one made up."""
    def revoke_token(self, name: str) -> Outcome: ...
    def revoke_node(self, node: str) -> Outcome:
        """Cut it off, count its allocs as lost, and free its name."""
    def enrol_node(self, node: str, key: Key) -> Credential:
        """What `roust agent --join` does."""
    def add_server(self, server: Server) -> Admission:
        """What `roust server --join` does."""
    def call(
        self, body: requests.Body, kind: type[T], *, after: int | None = None, wait: float = 0.0
    ) -> tuple[T, int]:
        """Any request of the protocol: its answer, and the index of the state that the answer came from.

        A query waits up to `wait` seconds for an answer that may have changed since the index `after`.
        """

class BlockingExecSession:
    """ExecSession's methods, without `await`."""
    def running(self) -> AbstractContextManager[None]: ...
    def write(self, data: bytes) -> None:
        """Queues all of it, then waits while much is queued. What the command will never read is dropped."""
    def close_stdin(self, last: bytes = b"") -> None:
        """After what has been written, and then these last bytes."""
    def resize(self, rows: int, columns: int) -> None: ...
    def output(self) -> Iterator[tuple[Stream, bytes]]:
        """Until the command ends. With a terminal, all of it comes as stdout."""
    def wait(self) -> int:
        """Its exit code. Output that is still unread is dropped."""
