"""Reading evaluations."""

from contextlib import suppress

from msgspec import Raw

from roust_gateway.call import WHOLE_ID, Call
from roust_gateway.listings import Rows, listing
from roust_gateway.routes import Routes
from roust_gateway.shapes.evaluations import evaluation_rows, twin, twin_of
from roust_protocol.errors import NotFound
from roust_protocol.model.records import Evaluation
from roust_protocol.model.rights import EVERY_NAMESPACE
from roust_protocol.queries import GetEvaluation, PageEvaluations
from roust_protocol.views import Page

routes = Routes()


@routes.get("/v1/evaluations")
async def list_evaluations(call: Call) -> object:
    query = PageEvaluations(call.namespace, job=call.text("job"))
    found = await _list(call, query)
    if found == Raw(b"[]") and (prefix := call.text("prefix")) and not call.number("index"):
        return await _list(call, PageEvaluations(query.namespace, job=query.job, prefix=twin_of(prefix)))
    return found


@routes.get("/v1/job/{job:path}/evaluations")
async def of_job(call: Call) -> object:
    return await _list(call, PageEvaluations(call.namespace, job=call.job.id))


@routes.get("/v1/evaluation/{id}")
async def read(call: Call) -> object:
    wanted = call.part("id")
    is_twin = len(wanted) == WHOLE_ID and await _is_twin(call, wanted)
    query = GetEvaluation(EVERY_NAMESPACE, twin_of(wanted) if is_twin else wanted)
    shown, *related = evaluation_rows(await call.watch(query, Evaluation))
    if is_twin:
        shown, related = twin(shown), [shown]
    return shown | {"RelatedEvals": related or None} if call.flag("related") else shown


async def _is_twin(call: Call, wanted: str) -> bool:
    with suppress(NotFound):
        await call.ask(GetEvaluation(EVERY_NAMESPACE, twin_of(wanted)), Evaluation)
        return True
    return False


async def _list(call: Call, query: PageEvaluations) -> object:
    prefix, status = call.text("prefix"), call.text("status")

    def shape(page: Page[Evaluation]) -> Rows:
        return [
            [row for row in rows if row["ID"].startswith(prefix) and status in ("", row["Status"])]
            for rows in map(evaluation_rows, page.rows)
        ]

    with suppress(NotFound):
        return await listing(call, query, Page[Evaluation], shape)
    return []
