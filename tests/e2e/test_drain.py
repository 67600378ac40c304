"""Emptying a host, and taking that back."""

import json

import pytest
from host import wait_until
from sandbox import Sandbox


@pytest.fixture
def owner(daemon, tenant):
    """The daemon's, which is not left draining."""
    yield daemon
    daemon.call("DELETE", "/v1/drain")


def drain(client, *words):
    done = client.cli("drain", "--json", *words)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_refused(reply):
    error = reply.json()["error"]
    assert (reply.status, error["code"]) == (503, "draining") and "--undo" in error["message"]


def test_runs_finish_sandboxes_are_paused_and_all_of_it_can_be_undone(owner, tenant):
    sandbox = Sandbox(tenant, timeout_s=3000)
    sandbox.sh("echo kept >/dev/shm/memory")
    assert owner.get("/readyz") == {}
    with tenant.sleeper() as run:
        report = drain(owner, "--sandboxes", "wait", "--detach")
        assert (report["state"], report["runs"], report["sandboxes"]) == ("draining", 1, 1)
        assert_refused(owner.request("GET", "/readyz"))
        assert_refused(tenant.request("POST", "/v1/runs", {"argv": ["true"]}))
        assert_refused(tenant.request("POST", "/v1/sandboxes", {}))
        assert b"this host is draining" in tenant.cli("run", "--", "true").stderr
        assert owner.get("/healthz") == {} and tenant.get("/v1/status")["draining"]
        assert sandbox.sh("echo served") == "served"

        command = owner.start_cli("drain")
        next(line for line in command.stderr if b"1 runs, 0 sandboxes running" in line)
        assert sandbox.about()["state"] == "paused" and command.poll() is None
        tenant.call("POST", f"/v1/runs/{run.id}/signal", {"signal": 9})
        assert run.result()["reason"] == "signaled"
    stdout, _ = command.communicate()
    assert command.returncode == 0 and stdout.startswith(b"drained: 0 queued, 0 runs, 0 sandboxes")
    assert owner.capacity()["vms_used"] == 0 and "use" not in tenant.get("/v1/vms")["vms"][0]
    assert_refused(sandbox.request("resume"))

    assert drain(owner, "--undo")["state"] == "serving"
    sandbox.await_state("running")
    assert sandbox.sh("cat /dev/shm/memory") == "kept"
    assert owner.get("/readyz") == {} and "draining" not in tenant.get("/v1/status")
    audited = [(event["actor"], event["action"]) for event in tenant.get("/v1/audit")["events"]]
    assert {("drain", "sandbox.pause"), ("drain", "sandbox.resume")} <= set(audited)

    owner.call("PATCH", f"/v1/tenants/{tenant.name}", {"quotas": {"stored_mib": 0}})
    done = owner.cli("drain")
    assert done.returncode == 125 and f"{sandbox.id} cannot be paused" in done.stderr.decode()
    assert b"stored_mib" in done.stderr
    sandbox.kill()
    wait_until(lambda: drain(owner, "--status")["state"] == "drained")
