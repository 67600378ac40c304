"""Mayfly beside other VMMs: a cold boot, a stream of runs, and a stream of bytes."""

from contextlib import contextmanager

from latency import PRINT
from peers import AWAIT, MEMORY_MIB
from stopwatch import program
from table import Contender, Target, Unit, race, race_heading

CLIENTS_PER_CPU = 2
BATCHES = 3


@contextmanager
def huge_pages(host):
    """Firecracker's guide says that it boots faster from them. A real host's are its operator's."""
    reserve = "echo {} >/proc/sys/vm/nr_hugepages" if host.emulated else ":"
    host.sh(reserve.format(MEMORY_MIB // 2))
    yield
    host.sh(reserve.format(0))


def measure_boot(bench):
    peers, of_firecracker = bench.peers, Target("at most", 0.9)
    race_heading()
    with huge_pages(bench.host):
        on_huge_pages = peers.firecracker_boot("2M", steps=[AWAIT])
        contenders = [
            Contender("Mayfly", bench.own_vm(), Target("under", 1000, " ms")),
            Contender("QEMU's microvm", peers.qemu_boot(), Target("at most", 0.5)),
            Contender("Firecracker", peers.firecracker_boot(steps=[AWAIT]), of_firecracker),
            Contender("Firecracker on huge pages", on_huge_pages, of_firecracker),
        ]
        race(bench, "cold boot to the agent's answer", contenders, bench.rounds(4))


def measure_throughput(bench):
    """Each sample is a batch, timed until its last VMM is gone and the pool is full again."""
    daemon, peers = bench.daemon(), bench.peers
    clients = CLIENTS_PER_CPU * bench.cpus

    def batches(name, job, share, target=None):
        batch = {"trials": clients * bench.rounds(share), "clients": clients}
        return Contender(name, job | batch if isinstance(job, dict) else job, target)

    twice = Target("at least", 2)
    contenders = [
        batches("Mayfly", PRINT.prestarted(daemon), 5),
        batches(*PRINT.by_firecracker(peers), 10, twice),
        batches(*PRINT.by_firecracker(peers, prestarted=True), 10, twice),
        batches("QEMU's boot", peers.qemu_boot(PRINT.step()), 50, Target("at least", 10)),
    ]
    unit = Unit("runs a second", lambda seconds: 1 / seconds)
    work = f"{PRINT.name} from {clients} clients, teardown included"
    race_heading(unit)
    race(bench, work, contenders, min(BATCHES, bench.rounds(5)), unit, warms_up=False)


def into_guest(size):
    return program(["wc", "-c"], f"{size}\n", stdin_bytes=size)


def out_of_guest(size):
    dd = ["dd", "if=/dev/zero", "bs=64K", f"count={size >> 16}", "status=none"]
    return program(dd, stdout_bytes=size)


def measure_streaming(bench):
    """At the VMM's own socket, in a guest that has booted on huge pages and streamed a little."""
    mib = bench.setting("STREAM_MIB")
    unit = Unit("MiB/s", lambda seconds: mib / seconds)
    race_heading(unit)
    for way, stream in (("into", into_guest), ("out of", out_of_guest)):
        steps = {"before": [AWAIT, stream(1 << 20)], "steps": [stream(mib << 20)]}
        with huge_pages(bench.host):
            peer = bench.peers.firecracker_boot(
                "2M" if bench.peers.has_huge_pages() else "None", **steps
            )
            contenders = [
                Contender("Mayfly", bench.own_vm(**steps)),
                Contender("Firecracker", peer, Target("at least", 1)),
            ]
            work = f"{mib} MiB {way} a guest"
            race(bench, work, contenders, bench.rounds(10), unit, warms_up=False)
