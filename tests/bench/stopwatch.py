"""Gives jobs to the stopwatch, on the daemon's host. Its headers, in stopwatch/, describe them."""

import json
import os
import signal
import socket
import struct
from contextlib import contextmanager

from box import DONE, STARTED, frame
from host import wait_until

SOCKET = "stopwatch.sock"
REQUEST = 8


class Stopwatch:
    def __init__(self, host):
        self.host = host
        if host.emulated:
            host.sh("mount -t tracefs none /sys/kernel/tracing")
        command = f"{host.bin}/mayfly-stopwatch {host.dir / SOCKET}"
        self.pid = int(host.sh(f"{command} >/dev/null 2>&1 </dev/null & echo $!"))
        wait_until(lambda: host.try_sh(f"test -S {host.dir / SOCKET}")[0] == 0)

    @contextmanager
    def begin(self, job):
        with socket.socket(socket.AF_UNIX) as sock, sock.makefile("rb") as replies:
            sock.connect(str(self.host.folder / SOCKET))
            sock.sendall(frame(REQUEST, json.dumps(job, default=str).encode()))
            yield sock, replies

    def time(self, job):
        """The job's result."""
        with self.begin(job) as (_, replies):
            return receive(replies, DONE)

    @contextmanager
    def beside(self, job):
        """Keeps a job going. The dictionary that this yields has its result afterwards."""
        with self.begin(job) as (sock, replies):
            result = receive(replies, STARTED)
            yield result
            sock.shutdown(socket.SHUT_WR)
            result |= receive(replies, DONE)

    def close(self):
        """An emulated host takes it along."""
        if not self.host.emulated:
            os.kill(self.pid, signal.SIGTERM)


def receive(replies, expected_kind):
    kind, length = struct.unpack(">BI", replies.read(5))
    result = json.loads(replies.read(length) or "{}")
    assert kind == expected_kind and "error" not in result, result.get("error")
    return result


def request(method, path, body=None, **expected):
    job = {"kind": "request", "method": method, "path": path, "expected": expected}
    return job | ({} if body is None else {"body": body})


def run(fields, stdout="", **expected):
    return request("POST", "/v1/runs", fields, exit_code=0, stdout=stdout, stderr="", **expected)


def program(argv, stdout=None, expected=None, **fields):
    """A step in a guest."""
    operation = {"op": "run", "process": 0, "argv": argv, "env": []}
    operation |= {"stdin": "-"} if "stdin_bytes" in fields else {}
    fields |= {} if stdout is None else {"stdout": stdout}
    return {"agent": operation, "expected": {"status": 0} | (expected or {})} | fields
