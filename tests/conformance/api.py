"""The HTTP API, and ways to wait for a cluster through it."""

import time

import httpx

PATIENCE = 40
NOBODY = "01234567-89ab-cdef-0123-456789abcdef"


def eventually(probe, holds=bool):
    deadline = time.monotonic() + PATIENCE
    while not holds(value := probe()):
        assert time.monotonic() < deadline, f"it never came to hold of {value!r}"
        time.sleep(0.05)
    return value


def ids(records):
    return [record["ID"] for record in records]


def index_of(response):
    return int(response.headers["X-Nomad-Index"])


def assert_has(record, **fields):
    __tracebackhide__ = True
    assert {name: record.get(name, "(absent)") for name in fields} == fields


def assert_error(response, status, words=""):
    __tracebackhide__ = True
    assert response.status_code == status, response.text
    assert words in response.text


def value_of(response):
    __tracebackhide__ = True
    assert response.status_code == 200, f"{response.request.method} {response.url}: {response.text}"
    return response.json() if response.content else None


class Api:
    """Keyword arguments go in the query. `http` gives whole responses; these methods insist on a 200."""

    def __init__(self, address, token):
        self.address, self.token = address, token
        self.http = httpx.Client(
            base_url=f"{address}/v1", headers={"X-Nomad-Token": token}, timeout=PATIENCE, trust_env=False
        )

    def get(self, route, **query):
        return value_of(self.http.get(route, params=query))

    def put(self, route, body=None, **query):
        return value_of(self.http.put(route, json=body, params=query))

    def post(self, route, body=None, **query):
        return value_of(self.http.post(route, json=body, params=query))

    def delete(self, route, **query):
        return value_of(self.http.delete(route, params=query))

    def until(self, route, holds, **query):
        return eventually(lambda: self.get(route, **query), holds)

    def register(self, job, **fields):
        return self.put("jobs", {"Job": job, **fields})

    def run(self, job):
        """Register a service, and return its allocs once it has rolled out."""
        self.register(job)
        return self.rolled_out(job["ID"], namespace=job.get("Namespace", "default"))

    def rolled_out(self, name, **query):
        job = self.get(f"job/{name}", **query)
        wanted = (job["Version"], "successful")
        self.until(
            f"job/{name}/deployment", lambda d: d and (d["JobVersion"], d["Status"]) == wanted, **query
        )
        return self.running(name, sum(group["Count"] for group in job["TaskGroups"]), **query)

    def running(self, name, count, **query):
        """The job's allocs that have not ended, once there are `count` and all are running and wanted."""

        def live():
            allocs = self.get(f"job/{name}/allocations", **query)
            return [alloc for alloc in allocs if alloc["ClientStatus"] in ("pending", "running")]

        def settled(allocs):
            states = [(alloc["DesiredStatus"], alloc["ClientStatus"]) for alloc in allocs]
            return states == [("run", "running")] * count

        return sorted(eventually(live, settled), key=lambda alloc: alloc["Name"])

    def finish(self, job):
        """Register a batch job of one alloc, and return that once it has ended."""
        self.register(job)
        self.until(f"job/{job['ID']}", lambda job: job["Status"] == "dead")
        (alloc,) = self.get(f"job/{job['ID']}/allocations")
        return alloc

    def evaluated(self, reply):
        return self.until(
            f"evaluation/{reply['EvalID']}", lambda evaluation: evaluation["Status"] != "pending"
        )

    def printed(self, alloc, text):
        """Wait until the main task's output is exactly this."""
        query = {"task": "main", "type": "stdout", "plain": True}
        eventually(lambda: self.http.get(f"client/fs/logs/{alloc['ID']}", params=query).text, text.__eq__)

    def drained(self, node_id):
        return self.until(f"node/{node_id}", lambda node: not node["DrainStrategy"])

    def reset(self):
        for job in self.get("jobs", namespace="*"):
            self.delete(f"job/{job['ID']}", purge=True, namespace=job["Namespace"])
        for node in self.get("nodes"):
            if node["SchedulingEligibility"] != "eligible":
                self.put(f"node/{node['ID']}/drain", {"DrainSpec": None, "MarkEligible": True})
