"""The daemon among its runs: side by side, queued, cancelled, slowed and cleaned up."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from client import Connection
from host import SMALL, wait_until

TRUE = {"argv": ["true"]}


def pool_is_full(daemon):
    status = daemon.get("/v1/status")
    return status["pool"]["ready"] == status["pool"]["size"] and not status["capacity"]["vms_used"]


def resident_kib(host):
    return int(host.sh(f"grep RssAnon /proc/{host.pid}/status").split()[1])


def test_runs_go_on_side_by_side_and_are_listed(daemon):
    with daemon.sleeper() as first, daemon.sleeper(disk_mib=4096) as second:
        listed = [(s["id"], s["state"], s["disk_mib"]) for s in daemon.sandboxes()]
        assert listed == [(first.id, "running", 2048), (second.id, "running", 4096)]
        assert daemon.output("echo third") == "third\n"
        assert first.id.encode() in daemon.cli("ps").stdout


def test_a_run_can_be_cancelled(daemon):
    with daemon.sleeper() as run:
        daemon.call("DELETE", f"/v1/runs/{run.id}")
        assert run.result()["reason"] == "cancelled"
    assert daemon.get(f"/v1/runs/{run.id}")["reason"] == "cancelled"


def test_hanging_up_on_a_stream_cancels_its_run(daemon):
    with daemon.sleeper():
        assert daemon.sandboxes()
    wait_until(lambda: not daemon.sandboxes())


def test_hanging_up_on_a_whole_reply_cancels_its_run(daemon):
    connection = Connection(daemon.socket)
    connection.request("POST", "/v1/runs", json.dumps({"argv": ["sleep", "1000"]}))
    wait_until(lambda: [s for s in daemon.sandboxes() if s["state"] == "running"])
    connection.close()
    wait_until(lambda: not daemon.sandboxes())


def test_killing_the_cli_cancels_its_run(daemon):
    with daemon.start_cli("run", "--", "yes") as cli:
        assert cli.stdout.readline() == b"y\n"
        cli.kill()
    wait_until(lambda: not daemon.sandboxes())


def test_a_slow_reader_slows_its_own_task_and_costs_no_memory(host, daemon):
    daemon.output("true")
    before = resident_kib(host)
    with daemon.stream(argv=["yes"], timeout_s=5) as events:
        events.until("y")
        assert daemon.output("echo other") == "other\n"
        wait_until(lambda: daemon.sandboxes()[0]["age_ms"] > 7000)
        growth = resident_kib(host) - before
        rest = list(events)
    assert rest[-1]["reason"] == "timeout"
    assert sum(len(event.get("data", "")) for event in rest) < 4 << 20
    assert growth < 4096 or host.is_sanitized


def test_past_capacity_runs_queue_and_then_get_429(host):
    daemon = host.daemon("--max-vms", "1", "--queue", "1")
    with daemon.sleeper():
        queued = daemon.send("POST", "/v1/runs", TRUE)
        wait_until(lambda: daemon.capacity()["queued"] == 1)
        refused = daemon.request("POST", "/v1/runs", TRUE)
        assert int(refused.headers["Retry-After"]) > 0 and "queue" in refused.error(429)
    assert queued().json()["exit_code"] == 0


def test_hanging_up_leaves_the_queue(host):
    daemon = host.daemon("--max-vms", "1", "--queue", "1")
    with daemon.sleeper():
        connection = Connection(daemon.socket)
        connection.request("POST", "/v1/runs", json.dumps(TRUE))
        wait_until(lambda: daemon.capacity()["queued"] == 1)
        connection.close()
        wait_until(lambda: daemon.capacity()["queued"] == 0)


def test_memory_is_capacity_too_and_a_long_wait_gets_429(host):
    daemon = host.daemon("--max-memory", "800M", "--queue-timeout", "200ms")
    with daemon.sleeper():
        assert "stayed full" in daemon.request("POST", "/v1/runs", TRUE).error(429)


def test_a_pooled_vm_that_has_died_is_passed_over(host, daemon):
    wait_until(lambda: pool_is_full(daemon))
    pooled = host.vmms()
    host.sh(f"kill -KILL {' '.join(map(str, pooled))}")
    wait_until(lambda: not any(map(host.is_alive, pooled)))
    assert daemon.output("echo fine") == "fine\n"


def test_a_damaged_snapshot_is_built_anew(host):
    daemon = host.daemon("--pool", "0")
    daemon.output("true", **SMALL)
    host.sh(f"cd {host.home}/snapshots; truncate --size=1M $(ls -t | head -1)/memory")
    assert daemon.output("echo fine", **SMALL) == "fine\n"
    assert "cut short" in host.log()


@pytest.mark.soak
def test_an_upload_that_waits_longer_than_a_client_may_be_silent_gets_its_answer(host, tmp_path):
    daemon = host.daemon("--max-vms", "1", "--queue-timeout", "61s")
    (tmp_path / "big").write_bytes(bytes(5 << 20))
    command = ["curl", "-sS", "--unix-socket", daemon.socket, "http://localhost/v1/runs"]
    command += ["-F", f"request={json.dumps(TRUE)}", "-F", f"file=@{tmp_path / 'big'}"]
    with daemon.sleeper():
        assert json.loads(subprocess.check_output(command))["error"]["code"] == "busy"


def test_an_idle_daemon_exits_but_not_during_a_run(host):
    daemon = host.daemon("--idle-exit", "3s")
    assert daemon.output("sleep 4; echo lasted") == "lasted\n"
    wait_until(lambda: not host.is_alive(host.pid))


@pytest.mark.parametrize("first, runs", [(24, 40), pytest.param(256, 200, marks=pytest.mark.soak)])
def test_nothing_leaks_in_runs_8_at_a_time(host, daemon, first, runs):
    """256 runs fill the store of recent events, whose 1 MiB would look like a leak."""

    def one(number):
        fields = {"argv": ["tee", "copy"], "stdin": str(number), "return_files": True}
        if number % 4 == 0:
            assert daemon.cli("run", "--", "cat", input=b"%d" % number).stdout == b"%d" % number
        elif number % 4 == 1:
            assert list(daemon.stream(**fields))[1]["data"] == str(number)
        elif number % 20 == 2:
            daemon.sleeper().__exit__()
        else:
            assert daemon.run(**fields)["files"][0]["content"] == str(number)

    def holdings():
        counts = f"ls /proc/{host.pid}/fd /proc/{host.pid}/task {host.home}/run | wc -l"
        return pool_is_full(daemon) and (len(host.vmms()), int(host.sh(counts)))

    def run_all(count):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(one, range(count)))

    def settled():
        held = holdings()
        return held == holdings() and held

    run_all(first)
    before, memory_before = wait_until(settled), resident_kib(host)
    run_all(runs)
    wait_until(lambda: holdings() == before)
    assert resident_kib(host) - memory_before < 1024 or host.is_sanitized
