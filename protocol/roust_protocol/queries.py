"""The requests that read the state.

A `List` is whole, and of one instant. A `Page` is bounded, and the state may change between pages.
A node goes by its name, its id, or the start of that.
"""

from typing import Annotated, Literal

from msgspec import Meta

from roust_protocol.message import Message
from roust_protocol.model.job import JobKey
from roust_protocol.model.progress import Count, Text

MAX_PAGE = 1000
MAX_EVENT_KEYS = 100  # for one topic

EventTopic = Literal["Job", "Allocation", "Evaluation", "Node", "Deployment"]


class GetCluster(Message, frozen=True):
    pass


class ListJobs(Message, frozen=True):
    namespace: Text  # or "*", for all that the token may list


class GetJob(Message, frozen=True):
    job: JobKey


class GetJobDetail(Message, frozen=True):
    """A JobDetail."""

    job: JobKey
    version: Count | None = None  # by default the current one


class GetVersion(Message, frozen=True):
    """A JobVersion. Unlike a JobDetail, it does not change with the job's allocs."""

    job: JobKey
    version: Count | None = None


class GetSource(Message, frozen=True):
    """A Submission."""

    job: JobKey
    version: Count | None = None


class ListVersions(Message, frozen=True):
    job: JobKey


class ListJobAllocs(Message, frozen=True):
    job: JobKey


class ListEvaluations(Message, frozen=True):
    job: JobKey


class ListRollouts(Message, frozen=True):
    """Oldest first."""

    job: JobKey


class ListChildren(Message, frozen=True):
    """The JobViews of a periodic or parameterized job's latest children, oldest first."""

    job: JobKey
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = MAX_PAGE


class GetRollout(Message, frozen=True):
    namespace: Text  # or "*", for any that the token may read
    rollout: Text  # its id, or the start of that


class GetEvaluation(Message, frozen=True):
    namespace: Text  # or "*"
    evaluation: Text


class GetAlloc(Message, frozen=True):
    namespace: Text  # or "*", if it goes by its id
    alloc: Text


class GetAllocDetail(Message, frozen=True):
    """An AllocDetail."""

    namespace: Text
    alloc: Text


class ListNamespaces(Message, frozen=True):
    """Those in which the token has any right, by name."""


class GetNamespace(Message, frozen=True):
    name: Text


class GetScheduling(Message, frozen=True):
    pass


class ListNodePools(Message, frozen=True):
    """By name."""


class GetNodePool(Message, frozen=True):
    name: Text


class ListNodes(Message, frozen=True):
    pass


class GetNode(Message, frozen=True):
    node: Text


class ListNodeAllocs(Message, frozen=True):
    node: Text


class ListDrains(Message, frozen=True):
    pass


class ListServers(Message, frozen=True):
    pass


class ListTokens(Message, frozen=True):
    pass


class GetOwnToken(Message, frozen=True):
    pass


class Paged(Message, frozen=True, kw_only=True):
    """Allocs, evaluations and rollouts come oldest first, or by id if there is a prefix. The rest, by id."""

    prefix: Text = ""  # of ids
    start: Text = ""  # the `next` of the page before
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = MAX_PAGE
    reverse: bool = False


class PageJobs(Paged, frozen=True):
    """A Page[JobView]."""

    namespace: Text  # or "*"


class PageNodes(Paged, frozen=True):
    """A Page[Node]."""


class PageAllocs(Paged, frozen=True):
    """An AllocPage of those that meet every condition given."""

    namespace: Text  # or "*"
    job: Text = ""  # its id
    node: Text = ""
    evaluation: Text = ""  # the whole id of the one that placed them
    exited: bool = True  # those that have exited are included


class PageEvaluations(Paged, frozen=True):
    """A Page[Evaluation]."""

    namespace: Text
    job: Text = ""


class PageRollouts(Paged, frozen=True):
    """A Page[Rollout]."""

    namespace: Text


class ReadEvents(Message, frozen=True):
    """An EventPage, as soon as there is an event for it or the request's `wait` is over."""

    namespace: Text  # or "*". Nodes are in all of them
    # The keys wanted of each topic, where "*" is every key. If empty, all that the token may read.
    topics: dict[EventTopic, Annotated[tuple[Text, ...], Meta(max_length=MAX_EVENT_KEYS)]] = {}
    after: Count | None = None  # an index. By default the present one; 0 is for all that are kept


AboutJob = (
    GetJob
    | GetJobDetail
    | GetVersion
    | GetSource
    | ListVersions
    | ListJobAllocs
    | ListEvaluations
    | ListRollouts
    | ListChildren
)
Query = (
    GetCluster
    | ListJobs
    | AboutJob
    | GetRollout
    | GetEvaluation
    | GetAlloc
    | GetAllocDetail
    | ListNamespaces
    | GetNamespace
    | GetScheduling
    | ListNodePools
    | GetNodePool
    | ListNodes
    | GetNode
    | ListNodeAllocs
    | ListDrains
    | ListServers
    | ListTokens
    | GetOwnToken
    | PageJobs
    | PageNodes
    | PageAllocs
    | PageEvaluations
    | PageRollouts
)
