"""Tenants are held to their quotas, share the host fairly, and can be billed."""

import json
from contextlib import ExitStack
from datetime import datetime, timedelta, timezone
from urllib.parse import quote

import pytest
from client import Connection
from host import wait_until

TRUE = {"argv": ["true"]}
SPIN = {"argv": ["sh", "-c", "echo up; while :; do :; done"]}


def usage(client, query=""):
    rows = client.get(f"/v1/usage?{query}")["usage"]
    return rows[0] if rows else {"runs": 0, "cpu_seconds": 0, "mib_seconds": 0}


@pytest.mark.parametrize(
    ("quota", "fields"),
    [
        ({"vms": 0}, {}),
        ({"vcpus": 1}, {"cpus": 2}),
        ({"memory_mib": 256}, {}),
        ({"disk_mib": 4096}, {"disk_mib": 4097}),
        ({"run_time_s": 10}, {"timeout_s": 11}),
        ({"cpu_budget_s": 0}, {}),
        ({"stored_mib": 0}, {"detach": True}),
    ],
    ids=str,
)
def test_a_run_that_could_never_fit_is_refused_by_the_quotas_name(daemon, quota, fields):
    reply = daemon.new_tenant(**quota).request("POST", "/v1/runs", TRUE | fields)
    assert f'"{next(iter(quota))}"' in reply.error(403)


@pytest.mark.parametrize(
    "body",
    [
        {"name": "Upper"},
        {"name": ""},
        {"name": "a", "quotas": {"vm": 1}},
        {"name": "a", "quotas": {"vms": -1}},
        {"name": "a", "quotas": {"cpu_weight": None}},
        {"name": "a", "quotas": []},
    ],
    ids=str,
)
def test_a_bad_tenant_is_refused(daemon, body):
    message = daemon.request("POST", "/v1/tenants", body).error(400)
    assert ("quota" if "quotas" in body else '"name"') in message


def test_the_default_timeout_is_cut_to_the_quota(daemon):
    result = daemon.new_tenant(run_time_s=1).run(argv=["sleep", "1000"])
    assert result["reason"] == "timeout" and "of 1 s" in result["message"]


def test_a_tenant_at_its_quota_waits_without_holding_others_up(daemon):
    tenant = daemon.new_tenant(vms=1)
    with tenant.sleeper():
        second = tenant.send("POST", "/v1/runs", TRUE)
        wait_until(lambda: daemon.capacity()["queued"] == 1)
        assert daemon.output("echo other") == "other\n"
        assert tenant.get(f"/v1/tenants/{tenant.name}")["used"]["memory_mib"] == 512
        daemon.call("PATCH", f"/v1/tenants/{tenant.name}", {"quotas": {"vms": 2.0}})
        assert second().json()["exit_code"] == 0


def test_requests_past_the_rate_get_429_and_later_ones_pass(daemon):
    tenant = daemon.new_tenant(requests_per_s=2)
    replies = [tenant.request("GET", "/v1/status") for _ in range(20)]
    assert [reply.status for reply in replies[:2]] == [200, 200]
    assert "requests_per_s" in next(reply for reply in replies if reply.status == 429).error(429)
    wait_until(lambda: tenant.request("GET", "/v1/status").status == 200)


def test_requests_in_progress_have_a_limit(daemon):
    tenant = daemon.new_tenant(requests=1)
    with tenant.sleeper():
        assert '"requests"' in tenant.request("GET", "/v1/status").error(429)
    wait_until(lambda: tenant.request("GET", "/v1/status").status == 200)


def test_unfinished_bodies_cannot_fill_the_daemons_memory(daemon):
    tenant, connections = daemon.new_tenant(), [Connection(daemon.socket) for _ in range(9)]
    for connection in connections:
        headers = {"X-API-Key": tenant.key, "Content-Length": str((31 << 20) + 1)}
        connection.request("POST", "/v1/runs", b"[" * (31 << 20), headers)
    for connection in connections:
        connection.send(b" ")
    assert {connection.getresponse().status for connection in connections} == {400, 429}


def test_a_spent_cpu_budget_ends_runs_and_refuses_more(daemon):
    tenant = daemon.new_tenant(cpu_budget_s=2)
    result = tenant.run(**SPIN)
    assert result["reason"] == "cancelled" and "cpu_budget_s" in result["message"]
    assert 2 <= usage(tenant)["cpu_seconds"] < 4
    assert "spent" in tenant.request("POST", "/v1/runs", TRUE).error(403)


def test_a_tenants_weight_is_divided_among_its_vms(host, daemon):
    def weights():
        running = "cat /sys/fs/cgroup$(cut -d: -f3 /proc/$p/cgroup)/cpu.weight"
        pids = " ".join(map(str, host.vmms()))
        return sorted(
            int(w)
            for w in host.try_sh(f"for p in {pids}; do {running}; done")[1].split()
            if w != "100"
        )

    missing = [gap["feature"] for gap in daemon.get("/v1/status")["jail"]["missing"]]
    busy, quiet = daemon.new_tenant(cpu_weight=60), daemon.new_tenant(cpu_weight=60)
    with busy.sleeper(), quiet.sleeper():
        with busy.sleeper(), busy.sleeper():
            assert weights() == ([] if "cgroup" in missing else [20, 20, 20, 60])
        wait_until(lambda: weights() == ([] if "cgroup" in missing else [60, 60]))


def test_a_busy_neighbour_takes_only_its_share_of_a_cpu(host):
    daemon = host.daemon(wrapper="taskset --cpu-list $(cut -d' ' -f39 /proc/self/stat)")
    missing = [gap["feature"] for gap in daemon.get("/v1/status")["jail"]["missing"]]
    busy, quiet = daemon.new_tenant(), daemon.new_tenant()
    with ExitStack() as spinners:
        for _ in range(4):
            spinners.enter_context(busy.stream(**SPIN)).until("up")
        quiet.run(**SPIN, timeout_s=4)
    share = usage(quiet)["cpu_seconds"] / (usage(quiet)["mib_seconds"] / 512)
    assert (share > 0.33) == ("cgroup" not in missing), "a half by tenant, or else a fifth by VM"


def test_a_vm_too_large_for_what_is_free_does_not_hold_everybody_up(host):
    daemon = host.daemon("--max-memory", "2G", "--queue-timeout", "1h")
    with daemon.sleeper():
        greedy = Connection(daemon.socket)
        body = json.dumps(TRUE | {"memory_mib": 1900})
        greedy.request("POST", "/v1/runs", body, {"X-API-Key": daemon.new_tenant().key})
        wait_until(lambda: daemon.capacity()["queued"] == 1)
        assert daemon.output("echo passed") == "passed\n"
        assert daemon.capacity()["queued"] == 1
        greedy.close()
        wait_until(lambda: daemon.capacity()["queued"] == 0)


def test_a_burst_neither_starves_nor_locks_out_another_tenant(host):
    daemon = host.daemon("--max-vms", "1", "--queue", "4")
    busy, quiet = daemon.new_tenant(), daemon.new_tenant()
    with busy.sleeper():
        burst = []
        for count in range(1, 5):
            burst.append(busy.send("POST", "/v1/runs", TRUE))
            wait_until(lambda count=count: daemon.capacity()["queued"] == count)
        late = quiet.send("POST", "/v1/runs", TRUE)
        assert "queue is full" in burst.pop()().error(429)
    results = [reply().json() for reply in (late, *burst)]
    events = daemon.get(f"/v1/audit?after={quiet.get('/v1/audit')['events'][1]['seq']}")["events"]
    assert [event["target"] for event in events[1:]] == [result["id"] for result in results]


def test_usage_is_measured_by_the_host_and_periods_add_up(daemon):
    tenant = daemon.new_tenant()
    began = datetime.now(timezone.utc)
    spin = tenant.run(**SPIN, timeout_s=2)["usage"]
    middle = tenant.get("/v1/usage")["to"]
    tenant.run(argv=["sleep", "2"])
    elapsed = (datetime.now(timezone.utc) - began).total_seconds()
    first, second, both = (usage(tenant, query) for query in (f"to={middle}", f"from={middle}", ""))

    assert (first["runs"], second["runs"], both["runs"]) == (1, 1, 2)
    assert first["cpu_seconds"] > spin["cpu_ms"] / 2000 and second["cpu_seconds"] < 1.5
    assert 4 * 512 <= both["mib_seconds"] <= elapsed * 512 * 1.02
    for key in ("cpu_seconds", "mib_seconds"):
        assert first[key] + second[key] == pytest.approx(both[key])
    elsewhere = datetime.fromisoformat(middle[:-1] + "+00:00").astimezone(
        timezone(timedelta(hours=9))
    )
    assert usage(tenant, f"from={quote(elsewhere.isoformat())}") == second


@pytest.mark.parametrize(
    "query",
    ["from=yesterday", "to=2026-02-30", "from=2026-02-01&to=2026-01-01", "since=1", "tenant=Acme"],
)
def test_a_bad_period_or_name_is_refused(daemon, query):
    assert f'"{query.partition("=")[0]}"' in daemon.request("GET", f"/v1/usage?{query}").error(400)


def test_the_audit_log_says_who_did_what_and_no_more(daemon):
    tenant = daemon.new_tenant()
    with tenant.sleeper(env={"TOKEN": "marker"}, files=[{"path": "marker"}]) as run:
        for _ in range(3):
            tenant.request("GET", "/v1/keys").json()
        daemon.call("DELETE", f"/v1/runs/{run.id}")
    events = tenant.get("/v1/audit")["events"]
    assert [(event["actor"], event["action"], event["target"]) for event in events] == [
        ("owner", "tenant.create", tenant.name),
        ("owner", "key.create", tenant.key_id),
        (tenant.key_id, "run.create", run.id),
        (tenant.key_id, "denied", "GET /v1/keys"),
        ("owner", "run.cancel", run.id),
    ]
    assert tenant.get(f"/v1/audit?after={events[1]['seq']}&limit=2")["events"] == events[2:4]
    assert "marker" not in json.dumps(events)


def test_deleting_a_tenant_ends_all_of_it_but_its_bill(host, daemon):
    tenant = daemon.new_tenant()
    kept = tenant.run(**TRUE, detach=True)["id"]
    tenant.follow(kept).result()
    with tenant.sleeper() as run:
        daemon.call("DELETE", f"/v1/tenants/{tenant.name}")
        assert "deleted" in run.result()["message"]
    assert "key" in tenant.request("GET", "/v1/status").error(401)
    assert kept not in host.sh(f"ls {host.home}/outputs")
    assert usage(daemon, f"tenant={tenant.name}")["runs"] == 2
    assert "has been" in daemon.request("POST", "/v1/tenants", {"name": tenant.name}).error(409)
