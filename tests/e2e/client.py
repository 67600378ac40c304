"""A client of the daemon. It holds every reply that a test gets to api/openapi.yaml."""

import base64
import http.client
import json
import os
import re
import socket
import subprocess
import uuid
from pathlib import Path

import jsonschema
import yaml

ROOT = Path(__file__).resolve().parents[2]
DESCRIPTION = yaml.safe_load((ROOT / "api/openapi.yaml").read_text())
NDJSON = "application/x-ndjson"
PATIENCE = 300


def task(name):
    """The source of a program in tasks/."""
    return (Path(__file__).parent / "tasks" / name).read_text()


def exact(value, key):
    """The bytes under `key`."""
    twin = value.get(f"{key}_base64")
    return value[key].encode() if twin is None else base64.b64decode(twin)


def follow(node):
    if "$ref" not in node:
        return node
    target = DESCRIPTION
    for part in node["$ref"].split("/")[1:]:
        target = target[part]
    return target


def described_response(method, path, status):
    for pattern, operations in DESCRIPTION["paths"].items():
        matches = re.fullmatch(
            re.sub(r"\{\w+\}", "[^/]+", pattern.replace("{path}", ".+")), path.partition("?")[0]
        )
        if matches and method.lower() in operations:
            responses = operations[method.lower()]["responses"]
            assert status >= 400 or str(status) in responses
            return follow(responses.get(str(status), responses["default"]))
    assert status >= 400, f"{method} {path} is not described"
    return DESCRIPTION["components"]["responses"]["Error"]


class Connection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost")
        self.path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(str(self.path))


class Reply:
    def __init__(self, connection, method, path):
        self.connection = connection
        self.raw = connection.getresponse()
        self.status = self.raw.status
        self.headers = self.raw.headers
        described = described_response(method, path, self.status)
        for name, header in described.get("headers", {}).items():
            assert name in self.headers or not header.get("required")
        content = {} if self.status == 304 else described["content"][self.headers["Content-Type"]]
        schema = content.get("schema", {}) | {"components": DESCRIPTION["components"]}
        self.validator = jsonschema.Draft202012Validator(schema)

    def check(self, text):
        value = json.loads(text.decode())
        self.validator.validate(value)
        return value

    def json(self):
        with self:
            return self.check(self.raw.read())

    def error(self, status):
        """The message of the error that this must be."""
        value = self.json()
        assert self.status == status, value
        return value["error"]["message"]

    def __next__(self):
        return self.check(next(self.raw))

    def __iter__(self):
        return self

    def until(self, text):
        """Takes events until `text` has come on stdout, and returns the run's id."""
        run_id, seen = next(self)["id"], ""
        while text not in seen:
            event = next(self)
            assert event["type"] != "exit", event
            seen += event["data"] if event["type"] == "stdout" else ""
        return run_id

    def result(self):
        with self:
            return list(self)[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.raw.close()
        self.connection.close()


class Client:
    def __init__(self, socket_path, cli_path, key=None):
        self.socket = socket_path
        self.cli_path = cli_path
        self.key = key

    def send(self, method, path, body=None, headers=None):
        """Sends a request, and returns a function that waits for its reply."""
        headers = dict(headers or {})
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        connection = Connection(self.socket)
        connection.request(method, path, json.dumps(body) if type(body) is dict else body, headers)
        return lambda: Reply(connection, method, path)

    def request(self, method, path, body=None, headers=None):
        return self.send(method, path, body, headers)()

    def call(self, method, path, body=None, headers=None):
        reply = self.request(method, path, body, headers)
        value = reply.json()
        assert reply.status < 300, value
        return value

    def get(self, path):
        return self.call("GET", path)

    def with_key(self, key):
        return Client(self.socket, self.cli_path, key)

    def new_key(self, **fields):
        """A client with a new key. Its `key_id` is set."""
        key = self.call("POST", "/v1/keys", fields)
        client = self.with_key(key["secret"])
        client.key_id = key["id"]
        return client

    def new_tenant(self, **quotas):
        """A client of a new tenant. Its `name` is set."""
        name = f"t-{uuid.uuid4().hex[:12]}"
        self.call("POST", "/v1/tenants", {"name": name, "quotas": quotas})
        client = self.new_key(tenant=name)
        client.name = name
        return client

    def follow(self, run_id):
        reply = self.request("GET", f"/v1/runs/{run_id}", headers={"Accept": NDJSON})
        assert reply.status == 200, reply.json()
        return reply

    def sandboxes(self):
        return self.get("/v1/sandboxes")["sandboxes"]

    def capacity(self):
        return self.get("/v1/status")["capacity"]

    def run(self, **fields):
        return self.call("POST", "/v1/runs", fields)

    def output(self, code, language="bash", **fields):
        """The stdout of code that must succeed."""
        result = self.run(language=language, code=code, **fields)
        assert (result["reason"], result["exit_code"]) == ("exited", 0), result
        return result["stdout"]

    def stream(self, **fields):
        reply = self.request("POST", "/v1/runs", fields, {"Accept": NDJSON})
        assert reply.status == 200, reply.json()
        return reply

    def sleeper(self, **fields):
        """A run that goes on until its reply is closed. Its `id` is set."""
        reply = self.stream(argv=["sh", "-c", "echo up; exec sleep 1000"], **fields)
        reply.id = reply.until("up")
        return reply

    def cli_options(self, args, env):
        home = {"MAYFLY_SOCKET": str(self.socket), "MAYFLY_HOME": f"{self.socket}.unused"}
        key = {"MAYFLY_API_KEY": self.key} if self.key else {}
        return {"args": [self.cli_path, *args], "env": os.environ | home | key | (env or {})}

    def cli(self, *args, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        if "stdin" not in options:
            options.setdefault("input", b"")
        return subprocess.run(**self.cli_options(args, env), timeout=PATIENCE, **options)

    def start_cli(self, *args):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = self.cli_options(args, None)
        # A test run that was started in the background has inherited an ignored SIGINT.
        options["args"] = ["env", "--default-signal", *options["args"]]
        return subprocess.Popen(**options, **pipes)
