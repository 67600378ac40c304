"""Many mixed runs from three tenants, while VMMs are killed and idle connections are held.

Two tenants keep the host full and its queue long. The third sends one small run at a time.
"""

import random
import socket
import statistics
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

HELD_CONNECTIONS = 500
CLIENTS_PER_BUSY_TENANT = 6
SECONDS_BETWEEN_KILLS = 5


def whole(client, word):
    result = client.run(argv=["echo", word])
    return result, result["stdout"]


def streamed(client, word):
    *events, result = client.stream(argv=["cat"], stdin=f"{word}\n")
    return result, "".join(event.get("data", "") for event in events)


def with_files(client, word):
    files = [{"path": "in", "content": f"{word}\n"}]
    result = client.run(argv=["cp", "in", "out"], files=files, return_files=True)
    return result, "".join(file["content"] for file in result["files"])


def detached(client, word):
    *events, result = client.follow(client.run(argv=["echo", word], detach=True)["id"])
    return result, "".join(event.get("data", "") for event in events)


def idempotent(client, word):
    body, key = {"language": "bash", "code": f"echo {word}"}, {"Idempotency-Key": word}
    first, again = (client.call("POST", "/v1/runs", body, key) for _ in range(2))
    return first, again["stdout"] if first == again else "ran twice"


def in_python(client, word):
    result = client.run(language="python", code=f"print('{word}')")
    return result, result["stdout"]


KINDS = [whole, streamed, with_files, detached, idempotent] * 3 + [in_python]


class Soak:
    def __init__(self, host, runs):
        self.host = host
        self.daemon = host.daemon("--max-vms", "4", fresh=True)
        self.runs = runs
        self.over = threading.Event()
        self.right, self.told, self.wrong = [], [], []
        self.kills = 0
        self.memory_kib = []

    def one(self, client, kind):
        """Sorts a run by its outcome, and returns its seconds."""
        word, began = uuid.uuid4().hex, time.monotonic()
        try:
            result, output = kind(client, word)
        except AssertionError as refusal:
            result, output = {"reason": "refused", "message": str(refusal)}, ""
        if (result["reason"], output) == ("exited", f"{word}\n"):
            self.right.append(word)
        elif "VMM" in result.get("message", "") and output in ("", f"{word}\n"):
            self.told.append(word)
        else:
            self.wrong.append((kind.__name__, result, output))
        if len(self.right) + len(self.told) + len(self.wrong) >= self.runs:
            self.over.set()
        return time.monotonic() - began

    def be_busy(self, client, seed):
        chance = random.Random(seed)
        while not self.over.is_set():
            self.one(client, chance.choice(KINDS))

    def be_quiet(self, client, at_most=None):
        seconds = []
        while len(seconds) != at_most and not self.over.wait(1):
            seconds.append(self.one(client, whole))
        return seconds

    def kill_vmms(self):
        chance = random.Random(0)
        while not self.over.wait(SECONDS_BETWEEN_KILLS):
            for victim in chance.sample(vmms := sorted(self.host.vmms()), min(len(vmms), 1)):
                self.kills += self.host.try_sh(f"kill -KILL {victim}")[0] == 0
            status = self.host.sh(f"grep RssAnon /proc/{self.host.pid}/status")
            self.memory_kib.append(int(status.split()[1]))

    def connect(self):
        sock = socket.socket(socket.AF_UNIX)
        sock.connect(str(self.daemon.socket))
        sock.setblocking(False)
        return sock

    def hold_connections(self):
        """Half say nothing, and are replaced when the daemon drops them. Half never finish."""
        held = [self.connect() for _ in range(HELD_CONNECTIONS)]
        for slow in held[::2]:
            slow.send(b"GET /v1/status HTTP/1.1\r\nX-Slow: ")
        while not self.over.wait(5):
            for slow in held[::2]:
                slow.send(b"x")
            for index in range(1, len(held), 2):
                try:
                    held[index].recv(1)
                except BlockingIOError:
                    continue
                held[index].close()
                held[index] = self.connect()
        for sock in held:
            sock.close()


def measure(host, runs):
    soak = Soak(host, runs)
    quiet, *busy = (soak.daemon.new_tenant() for _ in range(3))
    alone = statistics.median(soak.be_quiet(quiet, 15))

    began = time.monotonic()
    with ThreadPoolExecutor(99) as pool:
        jobs = [pool.submit(soak.be_quiet, quiet), pool.submit(soak.kill_vmms)]
        jobs += [pool.submit(soak.hold_connections)]
        for seed, client in enumerate(busy * CLIENTS_PER_BUSY_TENANT):
            jobs.append(pool.submit(soak.be_busy, client, seed))
        for job in jobs:
            job.add_done_callback(lambda _: soak.over.set())
        among_others = statistics.median([job.result() for job in jobs][0])

    used = [client.get("/v1/usage")["usage"][0] for client in busy]
    one_run = sum(row["mib_seconds"] for row in used) / 512 / sum(row["runs"] for row in used)
    quarter = max(len(soak.memory_kib) // 4, 1)
    early = statistics.median(soak.memory_kib[quarter : 2 * quarter]) / 1024
    late = statistics.median(soak.memory_kib[-quarter:]) / 1024
    print("| | |\n| --- | --- |")
    for name, value in {
        "runs with the right result": f"{len(soak.right)}, in {time.monotonic() - began:.0f} s",
        "VMMs killed; runs that failed and said so": f"{soak.kills}; {len(soak.told)}",
        "lost or crossed results": len(soak.wrong),
        "the daemon's memory in the second quarter; the last": f"{early:.1f} MiB; {late:.1f} MiB",
        "the quiet tenant's median alone; among the others": f"{alone:.2f} s; {among_others:.2f} s",
        "a busy tenant's mean time in its VM": f"{one_run:.2f} s",
        "among the others / (2 x alone + that)": f"{among_others / (2 * alone + one_run):.2f}",
    }.items():
        print(f"| {name} | {value} |")
    assert not soak.wrong and len(soak.told) <= soak.kills, soak.wrong[:5]
