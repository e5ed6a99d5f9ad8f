"""Jobs for the tests, as JSON and as HCL. Services are healthy at once, and a failure is final."""

import json
import uuid

SECOND = 10**9
IDLE = "exec sleep 600"
GREETER = f"echo hello; echo oops >&2; {IDLE}"
SIGNAL_ECHO = "trap 'echo got USR1' USR1; echo ready; while :; do sleep 600 & wait; done"
TOO_MUCH_MEMORY = 900_000


def new_name(stem="job"):
    """Tests share a cluster, and a purged job's evaluations outlive it."""
    return f"{stem}-{uuid.uuid4().hex[:8]}"


def task(script=IDLE, name="main", memory=32, **fields):
    config = {"command": "/bin/sh", "args": ["-c", script]}
    resources = {"CPU": 20, "MemoryMB": memory}
    return {"Name": name, "Driver": "raw_exec", "Config": config, "Resources": resources, **fields}


def batch(script="true", *, name=None, count=1, tasks=None, group=None, **fields):
    app = {
        "Name": "app",
        "Count": count,
        "Tasks": tasks or [task(script)],
        "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
    }
    return {"ID": name or new_name(), "Type": "batch", "TaskGroups": [app | (group or {})], **fields}


def service(script=IDLE, *, group=None, **fields):
    pace = {"MaxParallel": 2, "MinHealthyTime": 0, "HealthCheck": "task_states"}
    return batch(script, group={"Update": pace, "Migrate": pace} | (group or {}), Type="service", **fields)


def never_healthy():
    return service(group={"Update": {"MinHealthyTime": 200 * SECOND, "HealthCheck": "task_states"}})


def idle(**fields):
    """It runs nothing."""
    return service(count=0, **fields)


def hcl(name, script=IDLE, *, kind="service", memory=32):
    pace = 'max_parallel = 2\nmin_healthy_time = "0s"\nhealth_check = "task_states"'
    paces = f"update {{\n{pace}\n}}\nmigrate {{\n{pace}\n}}" if kind == "service" else ""
    return f"""
variable "count" {{
  type    = number
  default = 1
}}
job "{name}" {{
  type = "{kind}"
  group "app" {{
    count = var.count
    {paces}
    task "main" {{
      driver = "raw_exec"
      config {{
        command = "/bin/sh"
        args    = ["-c", {json.dumps(script)}]
      }}
      resources {{
        cpu    = 20
        memory = {memory}
      }}
    }}
  }}
}}
"""
