"""Sandboxes across the end of their daemon, and of their host."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from host import Host, wait_until
from sandbox import Sandbox
from workspace import Workspace


def terminate(host):
    host.sh(f"kill -TERM {host.pid}")
    wait_until(lambda: not host.is_alive(host.pid))


@pytest.mark.parametrize("end", [Host.kill_daemon, terminate], ids=["killed", "exited"])
def test_running_sandboxes_are_adopted_by_the_next_daemon(host, tenant, end):
    workspace = Workspace(tenant, {"unread": b"data"})
    sandbox = Sandbox(tenant, labels={"a": "b"}, workspace=f"{workspace.name}:rw")
    sandbox.start_counter()
    sandbox.sh("echo 1 >/workspace/written")
    before = sandbox.about()
    end(host)
    daemon = host.daemon()

    assert sandbox.count() == 1 and sandbox.sh("cat /workspace/unread") == "data"
    assert sandbox.about() | {"age_ms": 0} == before | {"age_ms": 0}
    assert daemon.capacity()["vms_used"] == 1
    assert sandbox.kill()["workspace_commit"]["added"] == 1
    wait_until(lambda: daemon.capacity()["vms_used"] == 0)


def test_deadlines_hold_while_there_is_no_daemon(host, tenant):
    host.daemon("--pool", "0")
    wait_until(lambda: not host.vmms())
    killed = Sandbox(tenant)
    (vmm,) = host.vmms()
    paused = Sandbox(tenant, on_timeout="pause")
    paused.start_counter()
    paused.update(timeout_s=2)
    killed.update(timeout_s=2)
    host.kill_daemon()
    wait_until(lambda: not host.is_alive(vmm))

    host.daemon()
    assert killed.await_end()["reason"] == "timeout"
    paused.await_state("paused")
    paused.do("resume")
    assert paused.count() == 1


@pytest.mark.parametrize("rounds", [2, pytest.param(25, marks=pytest.mark.soak)])
def test_a_daemon_that_dies_within_a_pause_or_resume_loses_no_sandbox(host, tenant, rounds):
    chance = random.Random(7)
    sandbox = Sandbox(tenant, timeout_s=3000)
    sandbox.start_counter()

    def cycle():
        with suppress(OSError):
            while True:
                sandbox.do("pause")
                sandbox.do("resume")

    for n in range(1, rounds + 1):
        with ThreadPoolExecutor() as pool:
            job = pool.submit(cycle)
            time.sleep(chance.random() * 4)  # the moment of death, not a wait for anything
            host.kill_daemon()
        job.result()
        host.daemon()
        assert sandbox.request("resume").json() and sandbox.count() == n


@pytest.mark.soak
def test_paused_sandboxes_survive_a_power_cut_and_a_new_template(tmp_path):
    hosts = [Host(tmp_path, emulated=True)]
    try:
        daemon = hosts[0].daemon("--pool", "0")
        paused, running = Sandbox(daemon), Sandbox(daemon)
        paused.start_counter()
        paused.do("snapshots", name="ready")
        paused.do("pause")
        hosts[0].cut_power()

        hosts.append(Host(tmp_path, emulated=True))
        hosts[1].sh(f"rm -r {hosts[1].home}/snapshots")
        assert hosts[1].daemon("--pool", "0").output("echo rebuilt") == "rebuilt\n"
        assert "host restarts" in running.await_end()["message"]
        paused.do("resume")
        assert paused.count() == Sandbox(daemon, template="ready").count() == 1
    finally:
        hosts[-1].close()


def test_with_pause_on_exit_no_vm_is_left_and_each_goes_on_at_the_next_start(host, tenant):
    host.daemon("--pool", "0", "--pause-on-exit")
    wait_until(lambda: not host.vmms())
    running, paused = Sandbox(tenant), Sandbox(tenant)
    running.start_counter()
    paused.do("pause")
    expires_at, vmms = running.about()["expires_at"], host.vmms()
    terminate(host)
    assert not any(map(host.is_alive, vmms))

    host.daemon()
    assert running.count() == 1 and running.about()["expires_at"] == expires_at
    paused.do("resume")


def test_pause_on_exit_does_not_wait_for_runs_since_the_daemon_may_be_killed_first(host, tenant):
    host.daemon("--pool", "0", "--pause-on-exit")
    sandbox = Sandbox(tenant)
    sandbox.start_counter()
    expires_at = sandbox.about()["expires_at"]
    with tenant.sleeper():
        host.sh(f"kill -TERM {host.pid}")
        wait_until(lambda: sandbox.about()["state"] == "paused")
        host.kill_daemon()

    host.daemon()
    assert sandbox.count() == 1
    assert sandbox.about()["expires_at"] > expires_at  # nobody could extend it meanwhile


def test_a_forced_shutdown_kills_what_runs_and_spares_what_is_being_resumed(host, tenant):
    owner = host.daemon("--pool", "0")
    running, resuming = Sandbox(tenant), Sandbox(tenant)
    resuming.sh("echo kept >file")
    resuming.do("pause")
    reply = tenant.send("POST", f"{resuming.path}/resume")
    wait_until(lambda: resuming.about()["state"] != "paused")
    owner.call("POST", "/v1/shutdown", {"force": True})
    was_resumed = "error" not in reply().json()
    wait_until(lambda: not host.is_alive(host.pid))

    host.daemon()
    assert running.await_end()["reason"] == "cancelled"
    if not was_resumed:
        resuming.do("resume")
        assert resuming.sh("cat file") == "kept"
