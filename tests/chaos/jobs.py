"""The jobs that the chaos tests run. Each has one group, of one task (`inside/task.py`)."""

from roust import EphemeralDisk, Group, Job, Logs, Migrate, Reschedule, Resources, Restart, Task, Update
from tests.chaos.history import Policy

FOR_EVER = 10**6


def job(name, policy=None, *, count=1, revision=0, memory=100, works_for=FOR_EVER, stops_in=0, padding=0):
    policy = policy or Policy()
    task = Task(
        name="main",
        driver="raw_exec",
        config={"command": "python3", "args": ["-IS", "/opt/chaos/task.py"]},
        env={"REVISION": str(revision), "WORKS_FOR": str(works_for), "STOPS_IN": str(stops_in)},
        resources=Resources(cpu=100, memory=memory),
        logs=Logs(max_files=2, max_file_size=1),
    )
    pace = {
        "update": Update(max_parallel=policy.update, min_healthy_time=policy.min_healthy),
        "migrate": Migrate(max_parallel=policy.migrate, min_healthy_time=policy.min_healthy),
    }
    group = Group(
        name="g",
        count=count,
        tasks=(task,),
        ephemeral_disk=EphemeralDisk(size=10),
        restart=Restart(attempts=2, delay=0.5, interval=10),
        reschedule=Reschedule(delay=5, delay_function="constant"),  # a full disk fails tasks
        **(pace if policy.type == "service" else {}),
    )
    return Job(id=name, type=policy.type, groups=(group,), meta={"padding": "x" * padding} if padding else {})


def idle_job_file(revision):
    """A write that the CLI can make, and that needs nothing of the nodes."""
    return f"""
job "idle" {{
  group "g" {{
    count = 0
    task "main" {{
      driver = "raw_exec"
      config {{
        command = "true"
        args    = ["{revision}"]
      }}
    }}
  }}
}}
"""
