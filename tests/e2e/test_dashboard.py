"""The dashboard and its sessions, with the real daemon and real VMs."""

import json
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from box import Box
from browser import browser_fixture  # noqa: F401
from client import ROOT, task
from internet import certificates
from sdk import fetch


def begin(client, **fields):
    """A client of a new session or ticket. Its `about` is set."""
    about = client.call("POST", "/v1/session", fields)
    session = client.with_key(about["secret"])
    session.about = about
    return session


def life_of(session):
    return datetime.fromisoformat(session.about["expires_at"]) - datetime.now(UTC)


def test_a_ticket_buys_one_session_and_nothing_else(daemon):
    ticket = begin(daemon, ticket=True)
    assert "only for" in ticket.request("GET", "/v1/status").error(401)
    assert "renewed" in ticket.request("POST", "/v1/session", {"ticket": True}).error(403)
    replies = [ticket.send("POST", "/v1/session") for _ in range(4)]
    answers = [wait().json() for wait in replies]
    (about,) = [answer for answer in answers if "secret" in answer]
    assert (about["role"], about["tenant"]) == ("operator", "default")
    assert life_of(ticket) < timedelta(minutes=6)


def test_a_session_cannot_outlast_itself(daemon, sdk):
    session = begin(daemon)
    assert "capacity" in session.get("/v1/status") and life_of(session) < timedelta(hours=13)
    for route in ("session", "keys", "backup", "shutdown"):
        assert "session" in session.request("POST", f"/v1/{route}", {}).error(403)
    for path in ("/volumes/any", "/sandboxes/any"):
        refusal = fetch(sdk, "GET", path, {"X-API-Key": session.key})
        assert refusal.status == 403 and b"session" in refusal.data
    session.call("DELETE", "/v1/session")
    assert "mayfly dashboard" in session.request("GET", "/v1/status").error(401)


def test_a_session_is_its_keys_and_ends_with_it(daemon, tenant):
    reader = daemon.new_key(role="dashboard", tenant=tenant.name)
    sessions = [begin(reader) for _ in range(65)]
    sessions[0].request("GET", "/v1/status").error(401)
    assert [t["name"] for t in sessions[1].get("/v1/tenants")["tenants"]] == [tenant.name]
    sessions[1].request("POST", "/v1/runs", {"argv": ["true"]}).error(403)
    events = tenant.get("/v1/audit")["events"]
    assert {e["actor"] for e in events if e["action"] == "session.create"} == {reader.key_id}
    daemon.call("DELETE", f"/v1/keys/{reader.key_id}")
    sessions[1].request("GET", "/v1/status").error(401)


def test_the_files_need_no_key_and_come_with_their_policy(sdk):
    page = ROOT / "api/dashboard/page"
    for path in set(page.iterdir()) - set(page.glob("*.ts")):
        reply = fetch(sdk, "GET", f"/dashboard/{path.name}")
        assert reply.data == path.read_bytes()
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert fetch(sdk, "GET", "/dashboard").headers["Location"] == "dashboard/"
    assert fetch(sdk, "GET", "/dashboard/../v1/status").status == 404
    assert fetch(sdk, "GET", "/dashboard/", body=b"x").status == 400
    assert fetch(sdk, "GET", "/v1/vms").status == 401
    asking = {"Origin": "http://other.test", "Access-Control-Request-Method": "POST"}
    assert "Access-Control-Allow-Origin" not in fetch(sdk, "OPTIONS", "/v1/runs", asking).headers


@pytest.fixture(scope="module")
def box(sdk):
    """A sandbox whose port 8000 is public."""
    body = {"templateID": "base", "timeout": 3000, "metadata": {"note": "<b>text</b>"}}
    created = fetch(sdk, "POST", "/sandboxes", {"X-API-Key": sdk.client.key}, body)
    box = Box(sdk.client, json.loads(created.data)["sandboxID"])
    server = box.start(None, argv=["python3", "-Sc", task("one_page.py"), task("nosy_page.html")])
    with box.lines("GET", server) as output:
        output.until("up")
    return box


@pytest.fixture(scope="module")
def page(browser, sdk):
    """The browser, signed in as the tenant by the link of `mayfly dashboard`."""
    browser.resize(1400, 900)
    browser.open(sdk.client.cli("dashboard", "--print", env=sdk.home).stdout.decode().strip())
    browser.shows("#who", sdk.client.name)
    return browser


def test_a_sandboxs_page_never_has_the_dashboards_origin(page, sdk, box):
    def seen_at(url, headers):
        """The headers are added as a front proxy might, since no link can carry them."""
        page.driver.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": headers})
        page.open(url)
        return json.loads(page.text("body"))

    host = f"http://8000-{box.id}.localhost:{urlsplit(sdk.url).port}"
    key = {"Authorization": f"Bearer {sdk.client.key}"}
    routing = {"E2b-Sandbox-Id": box.id, "E2b-Sandbox-Port": "8000"}
    opaque = {"origin": "null", "own": "SecurityError"}

    page.driver.execute_cdp_cmd("Network.enable", {})
    assert seen_at(sdk.url + box.url("proxy/8000/"), key) == opaque
    assert seen_at(f"{sdk.url}/dashboard/", routing) == opaque
    assert seen_at(f"{host}/dashboard/", {}) == {"origin": host, "own": None}
    asking = "return fetch(arguments[0], {headers: arguments[1]}).then(() => 'read', (e) => e.name)"
    for path, headers in ("/dashboard/", {}), ("/dashboard/", routing), ("/v1/vms", key):
        assert page.js(asking, sdk.url + path, headers) == "TypeError"
    page.complaints()

    # No cache has kept the sandbox's page for this URL, and the session was there all along.
    page.open(f"{sdk.url}/dashboard/")
    page.shows("#who", sdk.client.name)
    assert "no-store" in fetch(sdk, "GET", "/dashboard/", routing).headers.get_all("Cache-Control")


def test_code_is_run_and_watched_and_a_sandbox_paused_and_killed(page, box):
    page.click("#open-runner")
    page.choose("#language", "Bash")
    page.fill("#code", "echo $((6 * 7)); exec sleep 1000")
    page.click("#run")
    page.shows("#output", "42")
    run = page.text("#run-summary")
    page.shows(f"#vms-{run}", "Running")
    page.click("#run")
    page.click("#tab-runs")
    page.shows(f"#runs-{run}", "Cancelled")
    page.click("#tab-tenants")
    page.shows("#tenants", box.client.name)

    box.sh("echo '<2>last words' >/dev/kmsg", user="root")
    page.click("#tab-vms")
    page.click(f"#vms-{box.id}")
    page.shows("#console", "last words")
    page.shows("#facts", "of its own")
    assert page.text("#labels") == "note=<b>text</b>"
    for state in ("Paused", "Running"):
        page.click("#pause")
        page.shows("#details-state", state)
    page.click("#kill")
    page.click("#confirm-kill")
    page.shows("#vms", "No VMs right now")
    assert (box.client.sandboxes(), page.complaints()) == ([], [])


@contextmanager
def port_to(path):
    """A TCP port for a listener that is a Unix socket, as an emulated host's has to be."""

    def carry(near, *_):
        with socket.socket(socket.AF_UNIX) as far, suppress(OSError):
            far.connect(str(path))
            while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                (far if source is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), carry) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.soak
def test_it_works_over_tls_and_its_session_outlives_the_daemon(host, browser, tmp_path):
    certificates.issue(tmp_path, [], ["127.0.0.1"])
    cert, key = (
        host.put(name, (tmp_path / name).read_text()) for name in ("server.pem", "server.key")
    )
    with port_to(host.remote_socket) as port:
        options = ["--listen", f"unix:{host.dir}/remote.sock", "--url", f"https://127.0.0.1:{port}"]
        options += ["--tls-cert", cert, "--tls-key", key]
        link = host.daemon(*options).cli("dashboard", "--print").stdout.decode().strip()
        assert link.startswith(f"https://127.0.0.1:{port}/dashboard/#")
        browser.open(link)
        browser.shows("#link", "Live")
        host.stop_daemon()
        browser.shows("#link", "Offline")
        host.daemon(*options)
        browser.shows("#link", "Live")
        browser.click("#open-runner")
        browser.click("#run")
        browser.shows("#output", "5 squared is 25")
