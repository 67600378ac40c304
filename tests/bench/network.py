"""What a network adds to a run, and how fast a guest downloads beside its host."""

import statistics

from stopwatch import run
from table import Contender, race, race_heading
from world import A

DOWNLOADS = 5
TRUE = {"argv": ["/usr/bin/true"]}


def connecting_to(name):
    """Nothing listens on the guest's own loopback, so there the answer is a refusal."""
    code = f"(: </dev/tcp/{name}/7) 2>&- && echo connected || echo refused"
    return {"argv": ["bash", "-c", code], "network": True}


def measure_runs(bench):
    race_heading()
    pair = [
        Contender("with a network", run(TRUE | {"network": True})),
        Contender("none", run(TRUE)),
    ]
    race(bench, "`true`", pair, bench.rounds(2))
    for how, name in (("address", A), ("name", "a.test")):
        outward = Contender(f"by {how}", run(connecting_to(name), "connected\n"))
        inward = Contender("to loopback", run(connecting_to("127.0.0.1"), "refused\n"))
        race(bench, "a first connection", [outward, inward], bench.rounds(2))


def megabytes_per_second(report, size):
    received, speed = map(float, report.split())
    assert received == size, report
    return speed / 1e6


def measure_downloads(host, daemon):
    size = (32 if host.emulated else 1024) << 20
    curl = "curl -sS --noproxy '*' -o /dev/null -w '%{size_download} %{speed_download}'"
    print(f"| MB/s, {size >> 20} MiB | downloads | in a guest | on the host | ratio |")
    print("| --- " * 5 + "|")
    for scheme in ("http", "https"):
        command = f"{curl} {scheme}://a.test/bytes/{size}"
        pairs = [
            (daemon.output(command, network=True), host.sh(f"{command} --cacert {host.ca}"))
            for _ in range(DOWNLOADS)
        ]
        guest, peer = (
            statistics.median(megabytes_per_second(report, size) for report in reports)
            for reports in zip(*pairs, strict=True)
        )
        print(f"| {scheme} | {DOWNLOADS} | {guest:.1f} | {peer:.1f} | {guest / peer:.2f} |")


def measure(bench):
    daemon = bench.daemon()
    measure_runs(bench)
    print()
    measure_downloads(bench.host, daemon)
