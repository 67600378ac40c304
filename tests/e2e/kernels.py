"""Drives the guest's side of the code interpreter on this machine, as the daemon does in a VM."""

import json
import os
import subprocess
import tempfile
import threading
import uuid
from pathlib import Path

from host import BUILD, PATIENCE

CLIENT = Path(__file__).parents[2] / "guest-agent/interpreter/client.py"
GUEST_PYTHON = BUILD / "guest-python/bin"


class Reply:
    """The events of one request, read as they are asked for."""

    def __init__(self, process):
        self.process = process
        self.events = []
        self.watchdog = threading.Timer(PATIENCE, process.kill)
        self.watchdog.daemon = True
        self.watchdog.start()

    def __iter__(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            yield self.events[-1]

    def until(self, text):
        assert any(text in self.stdout for _ in self), self.events
        return self

    def finish(self):
        list(self)
        assert self.process.wait() == 0, self.events
        self.hang_up()
        return self

    def hang_up(self):
        self.watchdog.cancel()
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    def output(self, stream):
        return "".join(event["data"] for event in self.of(stream))

    stdout = property(lambda self: self.output("stdout"))
    stderr = property(lambda self: self.output("stderr"))
    results = property(lambda self: self.of("result"))
    last = property(lambda self: self.events[-1])
    status = property(lambda self: self.last["status"])
    error = property(lambda self: self.last["error"])

    @property
    def value(self):
        assert self.status == "ok", self.events
        (main,) = (result for result in self.results if result["main"])
        return main["text"]


class Guest:
    def __init__(self, home, python=GUEST_PYTHON / "python3"):
        self.home, self.python = home, python
        self.folders = tempfile.TemporaryDirectory()  # A socket's path must be short.
        self.env = {
            "PATH": f"{GUEST_PYTHON}:{os.environ['PATH']}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "MPLCONFIGDIR": str(GUEST_PYTHON.parent / "matplotlib"),
        }

    def begin(self, verb, context="", **request):
        process = subprocess.Popen(
            [self.python, "-ISB", CLIENT, f"{self.folders.name}/c", verb, context],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.env,
            cwd=self.home,
        )
        with process.stdin:
            process.stdin.write(json.dumps(request).encode() + b"\n")
        return Reply(process)

    def ask(self, verb, context="", **request):
        return self.begin(verb, context, **request).finish()

    def start(self, code, context="python", **request):
        return self.begin("execute", context, code=code, **request)

    def run(self, code, context="python", **request):
        return self.start(code, context, **request).finish()

    def create(self, language, **request):
        name = uuid.uuid4().hex[:12]
        reply = self.ask("create", name, language=language, **request)
        assert reply.last["type"] == "done", reply.events
        return name

    def contexts(self):
        return {context["id"]: context for context in self.ask("list").of("context")}

    def close(self):
        for name in self.contexts():
            self.ask("delete", name)
        self.folders.cleanup()
