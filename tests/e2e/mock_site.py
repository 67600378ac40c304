"""The dashboard's files before a mock of the API, whose replies are held to api/openapi.yaml."""

import collections
import contextlib
import http.server
import json
import math
import mimetypes
import queue
import re
import threading
import time
import zlib
from datetime import UTC, datetime

import jsonschema
from client import DESCRIPTION, NDJSON, ROOT, described_response
from host import BUILD
from mock_daemon import error

FOLDERS = [ROOT / "api/dashboard/page", BUILD / "uplot"]
DEFINITION = re.search(
    r"char policy(.*?)\n\n", (ROOT / "api/dashboard/dashboard.c").read_text(), re.S
)
POLICY = "".join(re.findall(r'"(.*?)"', DEFINITION[1]))
TICKET, KEY, SESSION = "mfs_" + "1" * 40, "e2b_" + "2" * 40, "mfs_" + "3" * 40


def ago(seconds):
    return datetime.fromtimestamp(time.time() - seconds, UTC).isoformat()


def vm(name, cpu=3, **fields):
    use = {"cpu_ms": 4200, "cpu_percent": cpu, "memory_bytes": (20 + 3 * cpu) << 20}
    use |= {"disk_used_bytes": 1 << 19, "disk_read_bytes": 4096, "disk_written_bytes": 1 << 20}
    use |= {"net_received_bytes": 2048, "net_sent_bytes": 512}
    usual = {"id": name, "kind": "sandbox", "state": "running", "tenant": "default"}
    usual |= {"template": "base", "cpus": 1, "memory_mib": 512, "disk_mib": 2048}
    usual |= {"created_at": ago(75), "network": False}
    return usual | ({} if fields.get("state") == "paused" else {"use": use}) | fields


def run(name, task=80, **fields):
    phases = {"queue": 0, "vm": 4, "setup": 14, "task": task, "finish": 2}
    usual = {"id": name, "tenant": "default", "template": "base", "reason": "exited"}
    usual |= {"exit_code": 0, "ended_at": ago(5), "cpu_ms": 60}
    return usual | {"total_ms": sum(phases.values()), "phases_ms": phases} | fields


def sample(index):
    """The last is number 0."""
    wave = 1 + math.sin(index / 9)
    load = {"vms": 3 + round(6 * wave), "paused": 1, "memory_mib": 1536, "cpu_percent": 80}
    load |= {"queued": 0, "runs": 20 + round(15 * wave), "failed_runs": index % 7 // 6}
    return {
        "at": ago(10 * index),
        "start_p50_ms": 15 + 3 * wave,
        "start_p95_ms": 31 + 9 * wave,
    } | load


def tenant(name, vms):
    used = {"vms": 2, "memory_mib": 1024, "stored_mib": 300, "cpu_budget_s": 90}
    quotas = {"vms": vms, "memory_mib": 16384, "stored_mib": 10240, "cpu_budget_s": None}
    return {"name": name, "created_at": ago(9000), "quotas": quotas, "used": used}


def usual_pages():
    capacity = {"vms": 64, "vms_used": 3, "memory_mib": 7168, "memory_mib_used": 1536}
    status = {"version": "0.1.0", "accel": "kvm", "pool": {"size": 2, "ready": 2}}
    vms = [
        vm("mine", labels={"job": "etl"}),
        vm("busy", cpu=97, tenant="acme", template="data", network=True),
        vm("asleep", state="paused", tenant="acme"),
        vm("task", kind="run", cpu=40),
    ]
    runs = [run("good"), run("late", 2980, reason="timeout", exit_code=124, tenant="acme")]
    usage = [
        {"tenant": name, "runs": 1200, "cpu_seconds": 41.5, "mib_seconds": 2.5 * 1024 * 3600}
        for name in ("acme", "former")
    ]
    return {
        "POST /v1/session": (
            201,
            {"secret": SESSION, "role": "operator", "tenant": "default", "expires_at": ago(-9000)},
        ),
        "DELETE /v1/session": {},
        "GET /v1/status": status | {"capacity": capacity | {"queue": 256, "queued": 0}},
        "GET /v1/vms": {"vms": vms},
        "GET /v1/runs": {"runs": runs},
        "GET /v1/history": {"interval_s": 10, "samples": [sample(i) for i in range(179, -1, -1)]},
        "GET /v1/tenants": {"tenants": [tenant("default", None), tenant("acme", 16)]},
        "GET /v1/usage": {"from": ago(9000), "to": ago(0), "usage": usage},
        "GET /v1/templates": {"templates": []},
        "GET /v1/vms/mine/console": {"console": "[    0.31] agent: ready\r\n"},
    }


def check(route, status, kind, body):
    schema = described_response(*route.split(), status)["content"][kind]["schema"]
    jsonschema.Draft202012Validator(schema | {"components": DESCRIPTION["components"]}).validate(
        body
    )


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, kind, headers):
        self.send_response(status)
        for name, value in ({"Content-Type": kind} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def send_file(self):
        name = self.path.removeprefix("/dashboard/") or "index.html"
        path = next(path for folder in FOLDERS for path in folder.iterdir() if path.name == name)
        self.begin(200, mimetypes.guess_type(name)[0], {"Content-Security-Policy": POLICY})
        self.wfile.write(path.read_bytes())

    def stream(self):
        """Sends what the test puts in `events`, up to a None."""
        self.begin(200, NDJSON, {})
        for event in iter(self.server.events.get, None):
            check("POST /v1/runs", 200, NDJSON, event)
            self.wfile.write(json.dumps(event).encode() + b"\n")

    def answer(self, status, text):
        etag = f'"{zlib.crc32(text)}"'
        is_known = status == 200 and self.headers["If-None-Match"] == etag
        self.server.statuses[self.path, 304 if is_known else status] += 1
        self.begin(304 if is_known else status, "application/json", {"ETag": etag})
        self.wfile.write(b"" if is_known else text)

    def serve(self):
        site, route = self.server, f"{self.command} {self.path}"
        secret = self.headers.get("Authorization", "").removeprefix("Bearer ")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        site.requests.append((route, json.loads(body or "null")))
        if self.path.startswith("/dashboard/"):
            self.send_file()
        elif site.is_down:
            self.close_connection = True
        elif secret not in site.secrets:
            self.answer(401, json.dumps(error("unauthorized", "the secret is no good")).encode())
        elif route == "POST /v1/runs" and route not in site.replies:
            self.stream()
        else:
            site.secrets -= {TICKET}
            missing = 404, json.dumps(error("not_found", "there is none")).encode()
            self.answer(*site.replies.get(route, missing))

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    do_GET = do_POST = do_DELETE = serve


class MockSite(http.server.ThreadingHTTPServer):
    """Each has a port, and so an origin and a browser's storage, of its own."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/dashboard/"
        self.link = f"{self.url}#ticket={TICKET}"
        self.secrets = {TICKET, KEY, SESSION}
        self.is_down = False
        self.events = queue.Queue()
        self.requests = []
        self.statuses = collections.Counter()
        self.pages, self.replies = {}, {}
        for route, page in usual_pages().items():
            self.set(route, page)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def set(self, route, page):
        """`page` is a body, or a status and a body."""
        status, body = page if type(page) is tuple else (200, page)
        check(route, status, "application/json", body)
        self.pages[route], self.replies[route] = body, (status, json.dumps(body).encode())

    def show_vms(self, vms):
        self.set("GET /v1/vms", {"vms": vms})

    def sign_in_as(self, **who):
        self.set("POST /v1/session", (201, {"secret": SESSION, "expires_at": ago(-9000)} | who))

    def bodies(self, route):
        return [body for asked, body in self.requests if asked == route]

    def close(self):
        self.events.put(None)
        self.shutdown()
        self.server_close()
