"""What a large workspace costs: to upload, attach, change and read."""

import random
import re
import statistics
import time

from box import START
from stopwatch import run
from workspace import Workspace, file_frames

MIB = 1 << 20
FILES, LARGE_MIB, TOTAL_MIB = 50_000, 64, 1024
READ = """
cp large ~/copy; sync
for file in large ~/copy large ~/copy large ~/copy; do
    echo 1 | sudo tee /proc/sys/vm/drop_caches >/dev/null
    dd if=$file of=/dev/null bs=1M
done
"""


def heap_mib(host):
    return int(host.sh(f"awk '/^RssAnon/ {{print $2}}' /proc/{host.pid}/status")) / 1024


def upload(host, workspace):
    """Returns the daemon's memory at each tenth."""
    chance, samples = random.Random(0), []
    small = chance.randbytes((TOTAL_MIB - LARGE_MIB) * MIB // (FILES - 1))
    with workspace.stream("POST") as stream:
        for n in range(FILES):
            path, content = (
                (f"data/{n}.csv", small) if n else ("large", chance.randbytes(MIB) * LARGE_MIB)
            )
            for piece in file_frames(path, content):
                stream.sock.sendall(piece)
            if n % (FILES // 10) == 0:
                samples.append(heap_mib(host))
        stream.send(START)
        assert stream.next()[1]["added"] == FILES
    return [*samples, heap_mib(host)]


def attach_ms(bench, mounts):
    def once(mount):
        return bench.time(run({"argv": ["true"], "workspace": mount}))["us"] / 1000

    rows = [[once(mount) for mount in mounts] for _ in range(bench.rounds(4) + 1)]
    return [statistics.median(column) for column in zip(*rows[1:], strict=True)]


def read_seconds(workspace):
    """From the workspace and from the scratch disk, in turn."""
    events = workspace.client.stream(**workspace.task(READ, write=False, timeout_s=3000))
    reports = "".join(event["data"] for event in events if event["type"] == "stderr")
    seconds = [float(text) for text in re.findall(r"copied, ([\d.]+) s", reports)]
    return [statistics.median(seconds[n::2]) for n in (0, 1)]


def measure(bench):
    host, daemon = bench.host, bench.daemon()
    daemon.output("true")
    full, empty = Workspace(daemon), Workspace(daemon)
    print("| | measured | peer | ratio |\n" + "| --- " * 4 + "|")

    def row(name, value, peer, unit):
        print(
            f"| {name} | {value:.1f} {unit} | {peer:.1f} {unit} | {value / peer:.2f} |", flush=True
        )

    idle, started = heap_mib(host), time.monotonic()
    samples = upload(host, full)
    took = time.monotonic() - started
    row(
        f"the daemon's heap in a {took:.0f} s upload: most, against before it",
        max(samples),
        idle,
        "MiB",
    )

    mounts = [full.name, empty.name, f"{full.name}:rw", f"{empty.name}:rw", None]
    times = attach_ms(bench, mounts)
    row("`true` with the full workspace, against an empty one", *times[:2], "ms")
    row("the same, writable", *times[2:4], "ms")
    row("an empty one, against none", times[1], times[4], "ms")

    before = full.about()["stored_bytes"]
    full.run(f"head -c {MIB} /dev/urandom >data/25000.csv")
    row(
        "stored for one changed file, against its size",
        (full.about()["stored_bytes"] - before) / 1024,
        1024,
        "KiB",
    )

    row(f"reading {LARGE_MIB} MiB, against the scratch disk", *read_seconds(full), "s")
    daemon.call("DELETE", full.path)
