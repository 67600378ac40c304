"""What many idle sandboxes cost the host, and how they and their watchers slow the daemon."""

import json
import re
import time
from collections import Counter
from contextlib import nullcontext

from latency import PRINT
from sandbox import Sandbox
from stopwatch import request
from table import (
    Contender,
    Target,
    figure,
    heading,
    line,
    print_rows,
    race_heading,
    take_turns,
)

CREATE = request("POST", "/v1/sandboxes", {"timeout_s": 7200}, state="running")
LIST = request("GET", "/v1/sandboxes")
POLLERS = 50
POLLED = ("/v1/vms", "/v1/sandboxes?kind=sandbox", "/v1/sandboxes")  # every run changes the last
SPELLS = 25  # short ones, since a shared machine's speed drifts
COUNTED_SPELLS = 5
SETTLING_SECONDS, IDLE_SECONDS = 3, 10


def read(host, path):
    (text,) = host.errand("read", path)
    return text


def memory_mib(host):
    """All that is neither free nor a cached file, so page tables and every slab count."""
    kib = {
        name: int(size) for name, size in re.findall(r"(\S+): +(\d+)", read(host, "/proc/meminfo"))
    }
    return (kib["MemTotal"] - kib["MemFree"] - kib["Active(file)"] - kib["Inactive(file)"]) / 1024


def cpu_seconds(host):
    """By the scheduler's clock. /proc/stat samples at ticks, and misses what a timer wakes."""
    cpus = [row.split() for row in read(host, "/proc/schedstat").splitlines() if row[:3] == "cpu"]
    return sum(int(fields[7]) for fields in cpus) / 1e9


def idle_use(bench):
    """The whole host's memory in MiB, and its CPU in percent of a core."""
    host = bench.host
    bench.time(LIST)  # any job waits for a full pool
    time.sleep(SETTLING_SECONDS)
    used, began = cpu_seconds(host), time.monotonic()
    time.sleep(IDLE_SECONDS)
    percent = 100 * (cpu_seconds(host) - used) / (time.monotonic() - began)
    return memory_mib(host), percent


class Crowd:
    """Idle sandboxes. Each has answered the daemon once, and has run nothing."""

    def __init__(self, bench, daemon):
        self.bench, self.daemon = bench, daemon

    def grow_to(self, count):
        missing, self.bench.vms = count - self.bench.vms, count
        self.bench.time(CREATE | {"trials": missing, "clients": self.bench.cpus})

    def time(self, job):
        """As the bench does, but a sandbox that the job makes does not stay."""
        if job["method"] == "GET":
            return self.bench.time(job)
        result = self.bench.time(job | {"keep_answer": True})
        Sandbox(self.daemon, json.loads(result["answer"])).kill()
        return result

    def create_and_list(self):
        count = self.bench.vms
        pair = [Contender(f"with {count} alive", job) for job in (CREATE, LIST)]
        take_turns(self, pair, self.bench.rounds(2))
        pair[1].divide_by(count)
        return pair

    def close(self):
        for about in self.daemon.sandboxes():
            Sandbox(self.daemon, about).kill()
        self.bench.vms = 0


def print_idle_use(count, empty, full):
    heading(f"the whole host, {count} idle sandboxes", "with", "without", "theirs", "target", "")
    memory, cpu = (full[0] - empty[0]) / count, full[1] - empty[1]
    for name, n, theirs, target in (
        ("memory, MiB; theirs is for each", 0, memory, Target("at most", 6, " MiB")),
        ("CPU, % of a core", 1, cpu, Target("under", 5, "%")),
    ):
        line(name, figure(full[n]), figure(empty[n]), figure(theirs), *target.cells(theirs))


def print_scaling(few, many):
    race_heading()
    for work, base, crowded in zip(("create", "list, for each item"), few, many, strict=True):
        base.target = Target("at most", 1.3)
        print_rows(work, [crowded, base])


class Watched(Contender):
    """A run beside pollers, whose job for the stopwatch has `polling`; or beside none."""

    def __init__(self, name, job, polling=None, target=None):
        super().__init__(name, job, target)
        self.polling, self.tally = polling, Counter()

    def take_spell(self, bench):
        polling = self.polling and {"kind": "pollers", "clients": POLLERS} | self.polling
        with bench.stopwatch.beside(polling) if polling else nullcontext({}) as tally:
            for _ in range(bench.rounds(SPELLS)):
                self.take_turn(bench)
            if len(self.counts) < COUNTED_SPELLS:
                self.take_turn(bench, counted=True)
        self.tally.update(tally)

    def name_rate(self):
        polls, unchanged, ms = (self.tally[key] for key in ("polls", "unchanged", "ms"))
        self.name += f": {1000 * polls / ms:.0f} a second, {unchanged / polls:.0%} unchanged"


def measure_pollers(bench, job, key):
    """Spells with each kind of poller take turns with spells of none."""
    polling = {"key": key, "path": "/"} | bench.at_rest()
    ours = [Watched(f"{POLLERS} polling `{p}`", job, polling | {"path": p}) for p in POLLED]
    alone = Watched("nobody polling", job, target=Target("under", 1.1))
    dummy = Watched("polling a dummy", job, polling | {"dummy": bench.host.dir / "dummy.sock"})
    everyone = [alone, dummy, *ours]
    for n in range(min(SPELLS, bench.rounds())):
        first = n % len(everyone)
        for each in everyone[first:] + everyone[:first]:
            each.take_spell(bench)
    for each in ours:
        each.name_rate()
        print_rows(f"{PRINT.name} beside {bench.vms} sandboxes", [each, alone, dummy])


def measure(bench):
    count, daemon = bench.setting("SANDBOXES"), bench.daemon()
    run = PRINT.prestarted(daemon)
    crowd = Crowd(bench, daemon)
    try:
        crowd.time(CREATE)
        empty = idle_use(bench)
        crowd.grow_to(max(count // 10, 1))
        few = crowd.create_and_list()
        crowd.grow_to(count)
        print_idle_use(count, empty, idle_use(bench))
        print()
        print_scaling(few, crowd.create_and_list())
        measure_pollers(bench, run, daemon.new_key(role="dashboard").key)
    finally:
        crowd.close()
