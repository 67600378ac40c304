"""GET /metrics, as Prometheus's own programs judge it."""

import json
import os
import re
import subprocess
from contextlib import contextmanager

import pytest
from client import ROOT
from host import BUILD, PATIENCE, wait_until
from loopback import loopback_port

PROMETHEUS, PROMTOOL = (BUILD / "inspectors" / name for name in ("prometheus", "promtool"))
NO_PROXIES = {"PATH": os.environ["PATH"]}


def scrape(client):
    with client.request("GET", "/metrics") as reply:
        assert reply.status == 200
        return reply.raw.read().decode()


def values(client):
    samples = (line.rsplit(" ", 1) for line in scrape(client).splitlines() if line[0] != "#")
    return {name: float(value) for name, value in samples}


def promtool(*words, text=None):
    options = {"input": text, "env": NO_PROXIES, "timeout": PATIENCE}
    return subprocess.run([PROMTOOL, *words], capture_output=True, text=True, **options)


@contextmanager
def prometheus(folder, target, key):
    """Yields the URL of one that scrapes `target`."""
    job = {"job_name": "mayfly", "scrape_interval": "3s", "authorization": {"credentials": key}}
    config, log = folder / "prometheus.yml", folder / "prometheus.log"
    config.write_text(
        json.dumps({"scrape_configs": [job | {"static_configs": [{"targets": [target]}]}]})
    )
    command = [PROMETHEUS, f"--config.file={config}", f"--storage.tsdb.path={folder}/data"]
    command += ["--web.listen-address=127.0.0.1:0"]
    with log.open("w") as out, subprocess.Popen(command, stderr=out, env=NO_PROXIES) as process:

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r'"Listening on" address=(\S+)', log.read_text())

        try:
            yield f"http://{wait_until(address)[1]}"
        finally:
            process.kill()


@pytest.fixture
def watcher(daemon):
    return daemon.new_key(role="dashboard", label="prometheus")


def test_a_run_is_counted_and_timed_and_prometheus_scrapes_that(daemon, watcher, tenant, tmp_path):
    counted = [
        'mayfly_runs_total{reason="exited"}',
        "mayfly_run_start_seconds_count",
        'mayfly_run_duration_seconds_bucket{le="+Inf"}',
        'mayfly_run_phase_seconds_count{phase="task"}',
        'mayfly_http_requests_total{method="POST",route="/v1/runs",code="2xx"}',
        f'mayfly_tenant_runs_total{{tenant="{tenant.name}"}}',
    ]
    before = values(watcher)
    tenant.run(argv=["true"])
    wait_until(
        lambda: all(values(watcher).get(name) == before.get(name, 0) + 1 for name in counted)
    )

    with (
        loopback_port(daemon.socket) as port,
        prometheus(tmp_path, f"127.0.0.1:{port}", watcher.key) as url,
    ):

        def query(expression):
            done = promtool("query", "instant", "--format=json", url, expression)
            found = json.loads(done.stdout) if done.returncode == 0 else []
            return [float(series["value"][1]) for series in found]

        wait_until(lambda: query(counted[-1]) == [1])
        assert query("histogram_quantile(0.5, mayfly_run_start_seconds_bucket)")[0] > 0


def test_promtool_finds_nothing_and_the_manual_has_every_metric(watcher, tenant):
    manual = (ROOT / "docs/monitoring.md").read_text()
    for text in (scrape(tenant), scrape(watcher)):
        done = promtool("check", "metrics", text=text)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
        assert [
            name for name in re.findall(r"# TYPE (\S+)", text) if f"`{name}`" not in manual
        ] == []


def test_a_tenant_is_told_only_of_itself(daemon, tenant):
    daemon.get("/v1/vms")
    own = values(tenant)
    assert own['mayfly_runs_total{reason="exited"}'] == 0
    assert set(re.findall('tenant="(.*?)"', str(own))) == {tenant.name}
    assert not re.search("capacity|queue_|pool|http|process", str(own))


def test_no_request_can_make_up_a_series(watcher):
    def series(word):
        for method, path in [
            ("GET", f"/{word}"),
            ("GET", f"/v1/tenants/{word}"),
            (word, "/metrics"),
        ]:
            watcher.request(method, path).json()
        return set(values(watcher))

    series("first")
    assert series("second") == series("third")
