"""Random faults. Each undoes itself after a while, and `heal` undoes them all."""

from msgspec.structs import replace

from tests.sim.needs import random_meta
from tests.sim.network import Weather

SERVER_STEPS = [
    *("before append", "append sent", "append landed", "send"),
    *("before lock", "lock sent", "lock landed"),
    *("upload landed", "snapshot landed", "trim landed"),
]
AGENT_STEPS = ["before save", "saved", "effect", "send"]


class Faults:
    def __init__(self, sim, operator):
        self._sim = sim
        self._rng = sim.rng
        self._operator = operator
        self._copies = []

    def strike(self):
        faults = [
            (4, self._trap_leader),
            (3, self._trap_agent),
            (2, self._freeze),
            (3, self._partition),
            (1, self._one_way_cut),
            (2, self._cut_power),
            (1, self._restart_agent),
            (1, self._kill_keeper),
            (2, self._crash_task),
            (1, self._lose_storage),
            (0.5, self._lose_bus),
            (0.5, self._kill_servers),
            (2, self._change_weather),
            (2, self._jump_clock),
            (0 if self._operator.plain else 1, self._relabel),
        ]
        (fault,) = self._rng.choices([fault for _, fault in faults], [weight for weight, _ in faults])
        fault()

    def save_or_lose_history(self):
        sim, rng = self._sim, self._rng
        if self._operator.backups and rng.random() < 0.3:
            sim.restore(rng.choice(self._operator.backups))
        elif self._copies and rng.random() < 0.3:
            sim.put_back(rng.choice(self._copies))
        elif rng.random() < 0.6:
            self._operator.back_up()
        else:
            self._copies.append(sim.copy_data())

    def heal(self):
        sim = self._sim
        sim.run_for(0.001)  # an agent that is saying goodbye finishes
        sim.network.weather, sim.storage.down = Weather(), False
        for name, process in list(sim.processes.items()):
            process.trap = None
            sim.mend(name)
            sim.thaw(name)
            sim.start(name)

    def _for_a_while(self, do, undo, name):
        do(name)
        self._sim.loop.outside(self._rng.choice([0.2, 2, 6, 12, 30]), undo, name)

    def _node(self):
        return self._rng.choice(list(self._sim.machines))

    def _anyone(self):
        return self._rng.choice([self._node(), self._node(), self._sim.leader or self._sim.servers[0]])

    def _trap(self, name, step, passes):
        sim = self._sim
        do, undo = self._rng.choice([(sim.kill, sim.start), (sim.kill, sim.start), (sim.freeze, sim.thaw)])
        sim.processes[name].trap = (step, passes, lambda: self._for_a_while(do, undo, name))

    def _trap_leader(self):
        step = self._rng.choice(SERVER_STEPS)
        passes = self._rng.randint(0, 3) if "append" in step or step == "send" else 0
        self._trap(self._sim.leader or self._sim.servers[0], step, passes)
        if "lock" in step:
            self._operator.drain_any()
        else:
            self._operator.act()

    def _trap_agent(self):
        self._trap(self._node(), self._rng.choice(AGENT_STEPS), self._rng.randint(0, 2))

    def _freeze(self):
        self._for_a_while(self._sim.freeze, self._sim.thaw, self._anyone())

    def _partition(self):
        self._for_a_while(self._sim.partition, self._sim.mend, self._anyone())

    def _one_way_cut(self):
        network = self._sim.network
        self._for_a_while(self._rng.choice([network.deaf, network.mute]).add, self._sim.mend, self._node())

    def _cut_power(self):
        self._for_a_while(self._sim.cut_power, self._sim.start, self._node())

    def _restart_agent(self):
        self._for_a_while(self._sim.terminate, self._sim.start, self._node())

    def _relabel(self):
        machine = self._sim.machines[name := self._node()]
        known = machine.fingerprint
        machine.fingerprint = replace(known, meta=random_meta(self._rng), revision=known.revision + 1)
        self._for_a_while(self._sim.kill, self._sim.start, name)

    def _kill_keeper(self):
        self._sim.machines[self._node()].lose_keeper()

    def _crash_task(self):
        machine = self._sim.machines[self._node()]
        if machine.running:
            machine.end(self._rng.choice(list(machine.running)), 1)

    def _lose_storage(self):
        storage = self._sim.storage
        self._for_a_while(
            lambda _: setattr(storage, "down", True), lambda _: setattr(storage, "down", False), ""
        )

    def _lose_bus(self):
        """The servers alone are cut off, so that no node may be blamed."""
        for name in self._sim.servers:
            self._for_a_while(self._sim.network.cut, self._sim.mend, name)

    def _kill_servers(self):
        for name in self._sim.servers:
            self._for_a_while(self._sim.kill, self._sim.start, name)

    def _jump_clock(self):
        name = self._rng.choice([self._rng.choice(self._sim.servers), self._node()])
        self._sim.restart_with_clock(name, self._rng.choice([-300, 300]))

    def _change_weather(self):
        self._sim.network.weather = Weather(*(self._rng.choice([0, 0, 0.03, 0.15]) for _ in range(3)))
