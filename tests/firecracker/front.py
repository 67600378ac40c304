"""A mayfly-firecracker process as its users see it. It needs nothing but the standard library."""

import json
import os
import pty
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

BUILD = Path(os.environ.get("MAYFLY_BUILD", Path(__file__).parents[2] / "build")).resolve()
PROGRAM = BUILD / "bin/mayfly-firecracker"
PATIENCE = int(os.environ.get("PATIENCE", "300"))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def connect(path):
    sock = socket.socket(socket.AF_UNIX)
    sock.settimeout(PATIENCE)
    try:
        sock.connect(str(path))
    except OSError:
        sock.close()
        raise
    return sock


def read_line(sock):
    line = b""
    while not line.endswith(b"\n") and (byte := sock.recv(1)):
        line += byte
    return line.decode()


def children_of(parent):
    """Not by its threads' lists: a child moves between those when its thread ends."""
    pids = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if b"\nPPid:\t%d\n" % parent in (folder / "status").read_bytes():
                pids.append(int(folder.name))
    return pids


class Front:
    """Its standard streams are a terminal, and all that it writes there collects in `output`."""

    def __init__(self, folder, *options, name="api.sock", program=PROGRAM):
        self.socket = folder / name
        self.keyboard, self.terminal = pty.openpty()
        self.output = ""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.terminal)
        command = [program, "--api-sock", name, *options]
        self.process = subprocess.Popen(command, cwd=folder, **streams)
        threading.Thread(target=self.collect, daemon=True).start()
        if "--no-api" not in options:
            wait_until(self.listens)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE)
        os.close(self.terminal)

    def collect(self):
        with suppress(OSError):
            while piece := os.read(self.keyboard, 65536):
                self.output += piece.decode(errors="replace").replace("\r", "")
        os.close(self.keyboard)

    def lives(self):
        assert self.process.poll() is None, self.output
        return True

    def listens(self):
        with suppress(OSError), connect(self.socket):
            return True
        return not self.lives()

    def shows(self, text):
        wait_until(lambda: text in self.output or not self.lives())

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def vmm(self):
        (pid,) = (pid for pid, name in self.children().items() if name == "mayfly-vmm")
        return pid

    def children(self):
        """Its launcher and its VMM, by pid."""
        pids = children_of(self.process.pid)
        return {pid: Path(f"/proc/{pid}/cmdline").read_text().split("\0")[0] for pid in pids}

    def request(self, method, path, body=None):
        """Returns the status and the JSON, if any."""
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}"
        with connect(self.socket) as sock, sock.makefile("rb") as reply:
            sock.sendall(f"{head}\r\n\r\n".encode() + body)
            head, _, text = reply.read().partition(b"\r\n\r\n")
        return int(head.split()[1]), json.loads(text) if text else None

    def get(self, path):
        status, answer = self.request("GET", path)
        assert status == 200, answer
        return answer

    def put(self, path, **body):
        assert (reply := self.request("PUT", path, body)) == (204, None), reply

    def patch(self, path, **body):
        assert (reply := self.request("PATCH", path, body)) == (204, None), reply

    def refuses(self, method, path, body, *words):
        status, answer = self.request(method, path, body)
        assert status == 400 and list(answer) == ["fault_message"], (status, answer)
        assert all(word in answer["fault_message"] for word in words), answer
