"""The scheduler's configuration."""

from typing import Any

from roust_gateway.bodies import Body, decoded
from roust_gateway.call import Call
from roust_gateway.errors import HttpError
from roust_gateway.routes import Routes
from roust_gateway.shapes.common import indexes
from roust_protocol.commands import ConfigureScheduling
from roust_protocol.errors import Denied, Refused, quoted
from roust_protocol.model.job import JobType
from roust_protocol.model.scheduling import Algorithm, Scheduling
from roust_protocol.queries import GetScheduling

routes = Routes()

_ALGORITHMS: dict[str, Algorithm] = {"": "binpack", "binpack": "binpack", "spread": "spread"}
_SWITCHES: dict[JobType, str] = {
    "service": "ServiceSchedulerEnabled",
    "batch": "BatchSchedulerEnabled",
    "system": "SystemSchedulerEnabled",
    "sysbatch": "SysBatchSchedulerEnabled",
}


class _Configuration(Body):
    scheduler_algorithm: str = ""
    preemption_config: dict[str, Any] = {}
    memory_oversubscription_enabled: bool = True
    reject_job_registration: bool = False
    pause_eval_broker: bool = False


class _Preemption(Body, rename=_SWITCHES):
    service: bool = False
    batch: bool = False
    system: bool = False
    sysbatch: bool = False


@routes.get("/v1/operator/scheduler/configuration")
async def read(call: Call) -> object:
    scheduling = await call.watch(GetScheduling(), Scheduling)
    configuration = {
        "SchedulerAlgorithm": scheduling.algorithm,
        "PreemptionConfig": {switch: kind in scheduling.preempting for kind, switch in _SWITCHES.items()},
        "MemoryOversubscriptionEnabled": True,
        "RejectJobRegistration": False,
        "PauseEvalBroker": False,
        **indexes(scheduling),
    }
    return {"SchedulerConfig": configuration, "Index": call.index}


@routes.put("/v1/operator/scheduler/configuration")
async def replace(call: Call) -> object:
    """As in Nomad, a switch that the body leaves out is turned off."""
    body = await call.body(_Configuration)
    _check(body)
    switches = decoded(_Preemption, body.preemption_config)
    preempts = {kind: getattr(switches, kind) for kind in _SWITCHES}
    expected = call.number("cas") if call.text("cas") else None
    try:
        await call.command(ConfigureScheduling(_ALGORITHMS[body.scheduler_algorithm], preempts, expected))
    except Denied:
        raise
    except Refused:
        now, call.index = await call.client.call(GetScheduling(), Scheduling)
        if expected in (None, now.modified_index):
            raise
        return {"Updated": False, "Index": call.index}
    return {"Updated": True, "Index": call.index}


def refuse_no_oversubscription(enabled: bool) -> None:
    if not enabled:
        cure = "set it to true or leave it out, as memory_max always works"
        raise HttpError(400, f"MemoryOversubscriptionEnabled = false is not supported; {cure}")


def _check(body: _Configuration) -> None:
    if body.scheduler_algorithm not in _ALGORITHMS:
        given = quoted(body.scheduler_algorithm)
        raise HttpError(400, f'invalid scheduler algorithm: {given}; use "binpack" or "spread"')
    refuse_no_oversubscription(body.memory_oversubscription_enabled)
    if body.reject_job_registration:
        raise HttpError(400, "RejectJobRegistration is not supported; revoke the tokens that submit jobs")
    if body.pause_eval_broker:
        raise HttpError(400, "PauseEvalBroker is not supported; make nodes ineligible to stop placements")
