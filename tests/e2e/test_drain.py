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
    def limit(**quotas):
        owner.call("PATCH", f"/v1/tenants/{tenant.name}", {"quotas": quotas})

    sandbox = Sandbox(tenant, timeout_s=600, auto_resume=True, on_timeout="pause")
    extended_to = sandbox.update(timeout_s=2400)["expires_at"]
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
    assert_refused(sandbox.request("commands", argv=["true"]))
    assert "message" not in sandbox.about()

    limit(cpu_budget_s=0)
    drain(owner, "--undo")
    wait_until(lambda: owner.get("/v1/drain")["failures"])
    told = owner.cli("drain", "--status").stderr.decode()
    assert f"{sandbox.id} cannot be resumed" in told and "cpu_budget_s" in told
    limit(cpu_budget_s=None)
    assert drain(owner)["failures"] == []

    assert drain(owner, "--undo")["state"] == "serving"
    sandbox.await_state("running")
    assert sandbox.sh("cat /dev/shm/memory") == "kept"
    assert sandbox.about()["expires_at"] >= extended_to
    assert owner.get("/readyz") == {} and "draining" not in tenant.get("/v1/status")
    audited = [(event["actor"], event["action"]) for event in tenant.get("/v1/audit")["events"]]
    assert {("drain", "sandbox.pause"), ("drain", "sandbox.resume")} <= set(audited)

    limit(stored_mib=0)
    done = owner.cli("drain")
    assert done.returncode == 125 and f"{sandbox.id} cannot be paused" in done.stderr.decode()
    assert b"stored_mib" in done.stderr

    drain(owner, "--sandboxes", "wait", "--detach")
    sandbox.update(timeout_s=0.01)
    done = owner.cli("drain", "--sandboxes", "wait")
    assert done.returncode == 125 and f"{sandbox.id} is stopped" in done.stderr.decode()
    sandbox.kill()
    wait_until(lambda: drain(owner, "--status")["state"] == "drained")
