"""What dashboards are told: VMs and their use, recent runs, the history, events and the log."""

import json
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from conftest import passing_tenant
from host import SMALL, wait_until
from sandbox import Sandbox

MIB = 1 << 20
NASTY = "\x1b]0;title\x07\x1b[2J\r\n\x9b31m\u202egnp"


@pytest.fixture(scope="module")
def scene(host):
    """A tenant with one sandbox, and a neighbour with none."""
    owner = host.daemon()
    with passing_tenant(host, owner) as tenant, passing_tenant(host, owner) as neighbour:
        sandbox = Sandbox(tenant, timeout_s=3000, labels={"note": NASTY}, network=True)
        yield SimpleNamespace(owner=owner, tenant=tenant, neighbour=neighbour, sandbox=sandbox)


def poll(client, path, etag=None):
    """The status, the headers and any body."""
    with client.request("GET", path, headers={"If-None-Match": etag} if etag else {}) as reply:
        return (
            reply.status,
            reply.headers,
            reply.json() if reply.status == 200 else reply.raw.read(),
        )


def poll_all(client, sandbox):
    console = f"vms/{sandbox.id}/console"
    for path in (console, "vms", "runs", "sandboxes", "status", "history"):
        client.get(f"/v1/{path}")
    with client.request("GET", "/metrics") as reply:
        assert reply.status == 200 and reply.raw.read()


def use_of(scene):
    (vm,) = (vm for vm in scene.tenant.get("/v1/vms")["vms"] if vm["id"] == scene.sandbox.id)
    return vm.get("use")


def await_use(scene, **least):
    def enough():
        use = use_of(scene)
        return use and all(use[key] >= value for key, value in least.items()) and use

    return wait_until(enough)


def events(client, after):
    with client.request("GET", f"/v1/events?follow=false&after={after}") as reply:
        return list(reply)


def present(client):
    with client.request("GET", "/v1/events?follow=false") as reply:
        return next(reply)["id"]


def find_run(client, run_id):
    return wait_until(lambda: [r for r in client.get("/v1/runs")["runs"] if r["id"] == run_id])[0]


def test_a_vm_is_listed_with_what_it_uses(scene):
    idle = await_use(scene)
    scene.sandbox.sh("head -c 4M /dev/zero >/dev/shm/held; head -c 4M /dev/zero >file; sync")
    scene.sandbox.sh("getent hosts a.test")
    await_use(
        scene,
        cpu_ms=idle["cpu_ms"] + 1,
        memory_bytes=idle["memory_bytes"] + 4 * MIB,
        disk_used_bytes=4 * MIB,
        disk_written_bytes=4 * MIB,
        disk_read_bytes=1,
        net_sent_bytes=1,
        net_received_bytes=1,
    )
    (vm,) = scene.tenant.get("/v1/vms")["vms"]
    assert (vm["tenant"], vm["template"], vm["state"]) == (scene.tenant.name, "base", "running")
    assert vm["labels"] == {"note": NASTY} and vm["network"] is True
    assert scene.neighbour.get("/v1/vms") == {"vms": []}
    assert scene.sandbox.id in [vm["id"] for vm in scene.owner.get("/v1/vms")["vms"]]


def test_a_busy_vm_shows_as_busy_and_then_as_idle(scene):
    spin = scene.sandbox.do("commands", argv=["sh", "-c", "while :; do :; done"], background=True)
    await_use(scene, cpu_percent=5)
    scene.tenant.call("DELETE", f"{scene.sandbox.path}/commands/{spin['id']}")
    wait_until(lambda: use_of(scene)["cpu_percent"] == 0)


def test_the_console_is_shown_to_its_tenant_and_to_operators(scene):
    path = f"/v1/vms/{scene.sandbox.id}/console"
    scene.sandbox.do("commands", argv=["sh", "-c", "echo '<2>a-word' >/dev/kmsg"], user="root")
    wait_until(lambda: "a-word" in scene.tenant.get(path)["console"])
    assert "a-word" in scene.owner.get(path)["console"]
    scene.neighbour.request("GET", path).error(404)
    scene.owner.new_key(role="dashboard").request("GET", path).error(403)


@pytest.mark.parametrize("path", ["/v1/vms", "/v1/sandboxes", "/v1/sandboxes?kind=sandbox"])
def test_an_etag_holds_until_something_changes(scene, path):
    def settled():
        etag = poll(scene.tenant, path)[1]["ETag"]
        status, headers, body = poll(scene.tenant, path, f'"other", {etag}')
        return (status, headers["ETag"], body) == (304, etag, b"") and etag

    etag = wait_until(settled)
    assert poll(scene.neighbour, path, etag)[0] == 200
    scene.sandbox.update(labels={"note": NASTY, "path": path})
    wait_until(
        lambda: f'"path": "{path}"' in str(json.dumps(poll(scene.tenant, path, etag)[2] or 0))
    )


def test_the_shared_list_of_sandboxes_is_the_same_as_any_other(scene):
    def ageless(path):
        return [entry | {"age_ms": 0} for entry in scene.tenant.get(path)["sandboxes"]]

    for labels in ({"bulky": "x" * 3000}, {"note": NASTY}):
        scene.sandbox.update(labels=labels)
        assert ageless("/v1/sandboxes") == ageless("/v1/sandboxes?order=asc")
        assert ageless("/v1/sandboxes") == ageless("/v1/sandboxes?kind=sandbox")
        assert ageless("/v1/sandboxes")[0]["labels"] == labels
    age = scene.tenant.sandboxes()[0]["age_ms"]
    wait_until(lambda: scene.tenant.sandboxes()[0]["age_ms"] > age)


def test_a_stalled_vmm_holds_up_no_poll(host, scene):
    """Since it is stopped, nothing here can have needed it or its guest."""
    pids = " ".join(map(str, host.vmms()))
    host.sh(f"kill -STOP {pids}")
    try:
        samples = len(scene.tenant.get("/v1/history")["samples"])

        def is_sampled_again():
            poll_all(scene.tenant, scene.sandbox)
            return len(scene.tenant.get("/v1/history")["samples"]) > samples

        wait_until(is_sampled_again)
    finally:
        host.sh(f"kill -CONT {pids}")
    assert scene.sandbox.sh("echo alive") == "alive"


def test_polling_never_wakes_a_guest(host, scene):
    """This one has run nothing and has no network, so its own timers seldom wake it."""

    def vcpu_ns():
        """A VMM's first thread serves the daemon, and the others its guest."""
        threads = [tid for tid in host.sh(f"ls /proc/{vmm}/task").split() if int(tid) != vmm]
        stats = (host.errand("read", f"/proc/{vmm}/task/{tid}/schedstat") for tid in threads)
        return sum(int(stat.split()[0]) for (stat,) in stats)

    def sleeps_through_two_rounds_of_sampling():
        before, end = vcpu_ns(), time.monotonic() + 2.5
        while time.monotonic() < end:
            poll_all(scene.owner, idle)
        return vcpu_ns() == before

    wait_until(lambda: (pool := scene.owner.get("/v1/status")["pool"])["ready"] == pool["size"])
    others = host.vmms()
    idle = Sandbox(scene.owner, timeout_s=3000, **SMALL)
    (vmm,) = wait_until(lambda: len(new := host.vmms() - others) == 1 and new)
    wait_until(sleeps_through_two_rounds_of_sampling)
    asleep = vcpu_ns()
    assert idle.sh("echo awake") == "awake" and vcpu_ns() > asleep
    idle.kill()


def test_a_run_is_told_in_events_in_the_recent_runs_and_in_the_history(scene):
    _, headers, _ = poll(scene.tenant, "/v1/vms")
    quiet = present(scene.neighbour)
    with scene.tenant.request("GET", "/v1/events") as stream:
        assert next(stream)["type"] == "started"
        reply = scene.tenant.request("POST", "/v1/runs", {"argv": ["sh", "-c", "sleep 1; exit 3"]})
        run_id = reply.json()["id"]
        live = [next(stream) for _ in range(5)]
    assert [(event["type"], event.get("vm", {}).get("state")) for event in live] == [
        *[("vm", state) for state in ("starting", "running", "finishing")],
        ("run", None),
        ("vm_gone", "finishing"),
    ]
    assert events(scene.tenant, headers["Mayfly-Event-Id"])[1:] == live
    assert events(scene.tenant, live[1]["id"]) == [
        {"id": live[1]["id"], "type": "started"},
        *live[2:],
    ]

    run = find_run(scene.tenant, run_id)
    assert run == live[3]["run"] == find_run(scene.owner, run_id)
    assert (run["reason"], run["exit_code"]) == ("exited", 3)
    assert run["request_id"] == reply.headers["X-Request-Id"]
    assert run["total_ms"] == pytest.approx(sum(run["phases_ms"].values()))
    assert min(run["phases_ms"].values()) >= 0 and run["cpu_ms"] > 0

    (sample,) = wait_until(
        lambda: [s for s in scene.tenant.get("/v1/history")["samples"] if s["runs"]]
    )
    assert (sample["runs"], sample["failed_runs"], sample["vms"]) == (1, 0, 2)
    assert sample["start_p50_ms"] < sample["total_p95_ms"] == run["total_ms"]
    assert "queued" not in sample and "queued" in scene.owner.get("/v1/history")["samples"][-1]
    assert present(scene.neighbour) == quiet and scene.neighbour.get("/v1/runs") == {"runs": []}


def test_a_run_that_lasts_is_listed_but_is_no_news_of_sandboxes(scene):
    only_sandboxes = "/v1/sandboxes?kind=sandbox"

    def kinds(path, key):
        return [entry["kind"] for entry in scene.tenant.get(path)[key]]

    etag = poll(scene.tenant, only_sandboxes)[1]["ETag"]
    with scene.tenant.sleeper():
        wait_until(lambda: kinds("/v1/vms", "vms") == ["sandbox", "run"])
        assert kinds("/v1/sandboxes", "sandboxes") == ["sandbox", "run"]
        assert kinds(only_sandboxes, "sandboxes") == ["sandbox"]
    wait_until(lambda: kinds("/v1/vms", "vms") == ["sandbox"])
    assert poll(scene.tenant, only_sandboxes, etag)[0] == 304


def test_events_that_cannot_be_replayed_are_a_reset(scene):
    now = present(scene.tenant)
    for after in (present(scene.owner), f"{now.split('-')[0]}-999999"):
        assert events(scene.tenant, after) == [{"id": now, "type": "reset"}]
    assert "event's id" in scene.tenant.request("GET", "/v1/events?after=7").error(400)


def test_streams_are_limited_and_end_with_their_clients(scene):
    def opens(client):
        with client.request("GET", "/v1/events") as reply:
            return reply.status == 200

    with ExitStack() as streams:
        for _ in range(8):
            assert streams.enter_context(scene.neighbour.request("GET", "/v1/events")).status == 200
        assert "too many streams" in scene.neighbour.request("GET", "/v1/events").error(429)
        assert opens(scene.owner) and present(scene.neighbour)
    wait_until(lambda: opens(scene.neighbour))


def test_ps_and_top_show_a_tenants_text_as_text(scene):
    for words in (["ps"], ["top"], ["top", "--sort", "memory"]):
        shown = scene.tenant.cli(*words).stdout.decode()
        (line,) = (line for line in shown.split("\n") if scene.sandbox.id in line)
        assert shown.replace("\n", "").isprintable()
        assert r"note=\x1b]0;title\x07\x1b[2J\x0d \x9b31m\u202egnp" in line


def test_a_stream_ends_once_its_key_is_revoked(scene):
    watcher = scene.owner.new_key(role="dashboard")
    with watcher.request("GET", "/v1/events") as stream:
        next(stream)
        scene.owner.call("DELETE", f"/v1/keys/{watcher.key_id}")
        scene.sandbox.kill()
        assert "run" not in [event["type"] for event in stream]


def test_each_request_is_logged_with_the_id_that_its_reply_has(host, scene):
    owner = host.daemon("--log-json", "--log-requests", "--pool", "0")
    client = owner.with_key(scene.tenant.key)
    reply = client.request("GET", "/v1/workspaces/secret-name", headers={"X-Request-Id": "mine"})
    reply.error(404)

    def logged():
        lines = [json.loads(line) for line in host.log().split("\n")[:-1]]
        return [line for line in lines if line.get("request_id") == reply.headers["X-Request-Id"]]

    (line,) = wait_until(logged)
    assert line.pop("time") and line.pop("ms") >= 0 and line.pop("request_id") != "mine"
    assert line == {
        "message": "request",
        "method": "GET",
        "route": "/v1/workspaces/{name}",
        "status": 404,
        "actor": scene.tenant.key_id,
        "tenant": scene.tenant.name,
    }
