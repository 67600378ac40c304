"""Runs the benchmarks that are named, or all of them, and prints their tables as Markdown.

The environment can change each of SETTINGS. FIRECRACKER is the path of that peer's binary.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import density
import latency
import network
import sandboxes
import soak
import templates
import vmms
import workspaces
from host import Host
from peers import Peers
from stopwatch import SOCKET, Stopwatch
from world import World

SETTINGS = {
    "ROUNDS": 100,  # samples of the quickest work; slower work gets a share of them
    "SANDBOXES": 200,
    "STREAM_MIB": 256,
    "RUNS": 2000,  # of the soak
}
BENCHMARKS = {
    "latency": latency.measure,
    "boot": vmms.measure_boot,
    "throughput": vmms.measure_throughput,
    "streaming": vmms.measure_streaming,
    "density": density.measure,
    "workspaces": workspaces.measure,
    "sandboxes": lambda bench: sandboxes.measure(bench.host, bench.rounds(20)),
    "network": network.measure,
    "templates": templates.measure,
    "soak": lambda bench: soak.measure(bench.host, bench.setting("RUNS")),
}
NEED_A_WORLD = {"network", "templates"}


class Bench:
    """What the benchmarks share."""

    def __init__(self, host, stopwatch, shared, firecracker):
        self.host, self.stopwatch = host, stopwatch
        self.cpus = int(host.sh("nproc"))
        self.peers = Peers(self, shared, firecracker)
        self.own_home = host.dir / "own"  # for VMs that no daemon starts
        host.sh(f"mkdir {self.own_home}")
        self.vms = 0  # that are meant to stay

    def setting(self, name):
        return int(os.environ.get(name, SETTINGS[name]))

    def rounds(self, share=1):
        return max(self.setting("ROUNDS") // share, 1)

    def daemon(self, pool=2):
        """It admits any number of sandboxes, though they count at their full size."""
        return self.host.daemon("--pool", str(pool), "--max-vms", "4096", "--max-memory", "4096G")

    def at_rest(self):
        return {"daemon": self.host.dir / "api.sock", "vms": self.vms} if self.host.pid else {}

    def time(self, job):
        """A peer, too, starts only once the daemon has nothing left to do."""
        return self.stopwatch.time(job | self.at_rest())

    def own_vm(self, **steps):
        return {"kind": "own vm", "home": self.own_home} | steps


def describe(bench):
    cpu = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "name" in line)
    where = "the EMULATED host (one slow CPU)" if bench.host.emulated else "hardware KVM"
    print(f"On {where}; {os.cpu_count()} cores of {cpu.partition(': ')[2]}.")
    print(f"Peers: {'; '.join(bench.peers.versions())}.")
    print("Counts are the whole host's, for one run, on the clock; they have rounds of their own.")


def main(names):
    firecracker = os.environ.get("FIRECRACKER")
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"there is no benchmark {unknown.pop()}; there are {', '.join(BENCHMARKS)}")
    if firecracker and not os.access(firecracker, os.X_OK):
        sys.exit(f"FIRECRACKER is to be the path of a program, and {firecracker} is not")

    with ExitStack() as stack:

        def folder():
            return Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def keep(thing):
            return stack.enter_context(closing(thing))

        shared, world = folder(), keep(World(folder())) if NEED_A_WORLD & set(names) else None
        host = keep(Host(folder(), world=world, shares=[shared], sockets=[SOCKET]))
        firecracker = firecracker and os.path.abspath(firecracker)
        bench = Bench(host, keep(Stopwatch(host)), shared, firecracker)
        describe(bench)
        for name in names:
            print(f"\n## {name}\n", flush=True)
            began = time.monotonic()
            BENCHMARKS[name](bench)
            print(f"\nThat took {time.monotonic() - began:.0f} s.", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(BENCHMARKS))
