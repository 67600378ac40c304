"""Every route, against no key, a wrong role and another tenant's key."""

from types import SimpleNamespace

import pytest
from client import DESCRIPTION
from host import wait_until
from sandbox import Sandbox
from workspace import Workspace

OPERATORS = {"operator"}
RUNNERS = {"operator", "tenant"}
ALL = {"operator", "tenant", "dashboard"}

# Who may call it, and what a stranger gets when it points at somebody else's: a 404, or a reply
# that is merely silent about them.
ROUTES = {
    "POST /v1/runs": (RUNNERS, None),
    "GET /v1/runs/{id}": (RUNNERS, 404),
    "DELETE /v1/runs/{id}": (RUNNERS, 404),
    "POST /v1/runs/{id}/signal": (RUNNERS, 404),
    "GET /v1/runs/{id}/files/{path}": (RUNNERS, 404),
    "GET /v1/runs": (ALL, 200),
    "GET /v1/vms": (ALL, 200),
    "GET /v1/vms/{id}/console": (RUNNERS, 404),
    "GET /v1/history": (ALL, 200),
    "GET /v1/events": (ALL, 200),
    "GET /metrics": (ALL, None),
    "POST /v1/drain": (OPERATORS, 403),
    "GET /v1/drain": (OPERATORS, 403),
    "DELETE /v1/drain": (OPERATORS, 403),
    "GET /v1/status": (ALL, 200),
    "GET /v1/sandboxes": (ALL, 200),
    "GET /v1/usage": (ALL, 200),
    "GET /v1/audit": (ALL, 200),
    "GET /v1/tenants": (ALL, 200),
    "POST /v1/tenants": (OPERATORS, 403),
    "GET /v1/tenants/{name}": (ALL, 404),
    "PATCH /v1/tenants/{name}": (OPERATORS, 403),
    "DELETE /v1/tenants/{name}": (OPERATORS, 403),
    "GET /v1/keys": (OPERATORS, 403),
    "POST /v1/keys": (OPERATORS, 403),
    "DELETE /v1/keys/{id}": (OPERATORS, 403),
    "POST /v1/session": (ALL, None),
    "DELETE /v1/session": (ALL, None),
    "POST /v1/shutdown": (OPERATORS, 403),
    "GET /v1/openapi.yaml": (ALL, None),
    "POST /v1/master-key/rotate": (OPERATORS, 403),
    "POST /v1/backup": (OPERATORS, 403),
    "POST /v1/restore": (OPERATORS, 403),
    "GET /v1/restore": (OPERATORS, 403),
    "GET /v1/secrets": (RUNNERS, 200),
    "PUT /v1/secrets/{name}": (RUNNERS, None),
    "DELETE /v1/secrets/{name}": (RUNNERS, 404),
    "POST /v1/workspaces": (RUNNERS, None),
    "GET /v1/workspaces": (RUNNERS, 200),
    "POST /v1/sandboxes": (RUNNERS, None),
    "GET /v1/sandboxes/{id}": (ALL, 404),
    "GET /v1/snapshots": (RUNNERS, 200),
    "DELETE /v1/snapshots/{name}": (RUNNERS, 404),
    "POST /v1/templates": (RUNNERS, None),
    "GET /v1/templates": (RUNNERS, 200),
    "GET /v1/templates/{name}": (RUNNERS, 404),
    "DELETE /v1/templates/{name}": (RUNNERS, 404),
    "GET /v1/packages": (RUNNERS, 200),
    "DELETE /v1/packages/{id}": (RUNNERS, 404),
}
KEYLESS = ["/healthz", "/readyz"]
DESCRIBED = [
    f"{method.upper()} {path}"
    for path, item in DESCRIPTION["paths"].items()
    for method in item
    if method != "parameters" and path not in KEYLESS
]
for route in DESCRIBED:
    if "/v1/workspaces/{name}" in route or "/v1/sandboxes/{id}" in route:
        ROUTES.setdefault(route, (RUNNERS, 404))

# What a request needs to get as far as looking for its target, by the end of its route.
QUERIES = dict.fromkeys(("{id}/files", "/stat", "{id}/entries", "/watch"), "?path=file")
QUERIES["/v1/events"] = "?follow=false"
BODIES = {
    "/commands": {"argv": ["true"]},
    "/execute": {"code": ""},
    "/resize": {"cols": 1, "rows": 1},
    "/folders": {"path": "a"},
    "/watchers": {"path": "a"},
    "/move": {"path": "a", "to": "b"},
    "{command}/signal": {"signal": 9},
}
UPGRADES = {
    "POST /v1/sandboxes/{id}/files": "mayfly-stream",
    "GET /v1/sandboxes/{id}/ports/{port}": "mayfly-port",
}
GIVEN = "victims_own"
PARTS = {"path": "file", "command": "c", "context": "bash", "watcher": "w", "port": 80}


@pytest.fixture(scope="module")
def world(host):
    """A victim with a finished run and a running one, and a key of each role."""
    owner = host.daemon("--listen", f"unix:{host.dir}/remote.sock")
    wait_until(host.remote_socket.exists)
    victim, stranger = owner.new_tenant(), owner.new_tenant(requests_per_s=None)
    finished = victim.run(argv=["touch", "file"], return_files=True, detach=True)["id"]
    victim.follow(finished).result()
    Workspace(victim, {"file": b""}, name=GIVEN)
    victim.call("PUT", f"/v1/secrets/{GIVEN}", {"value": "v"})
    sandbox = Sandbox(victim, timeout_s=3000)
    sandbox.do("snapshots", name=GIVEN, memory=False)
    with victim.sleeper() as running:
        yield SimpleNamespace(
            owner=owner,
            victim=victim,
            runs=[finished, sandbox.id, running.id],
            remote=type(owner)(host.remote_socket, owner.cli_path),
            tenant=stranger,
            operator=owner.new_key(role="operator"),
            dashboard=owner.new_key(role="dashboard"),
            own_dashboard=owner.new_key(role="dashboard", tenant=stranger.name),
        )
        assert [victim.get(f"/v1/runs/{run}")["state"] for run in (finished, running.id)] == [
            "finished",
            "running",
        ]
    assert sandbox.about()["state"] == "running"
    owner.call("DELETE", f"/v1/tenants/{victim.name}")
    wait_until(lambda: not owner.sandboxes())


def harmless(client, route):
    """A call that names nothing, with a body that no route accepts."""
    method, path = route.format(id="none", name="none", **PARTS).split()
    return client.request(method, path, None if method == "GET" else {"?": 1})


def test_the_table_has_every_route():
    assert set(ROUTES) == set(DESCRIBED)


@pytest.mark.parametrize("route", ROUTES)
def test_without_a_good_key_nothing_is_served(world, route):
    for client in (world.remote, world.remote.with_key("e2b_00"), world.owner.with_key("e2b_00")):
        reply = harmless(client, route)
        assert reply.headers["WWW-Authenticate"] == "Bearer" and "key" in reply.error(401)


@pytest.mark.parametrize("path", KEYLESS)
def test_health_needs_no_key_and_tells_nothing_else(world, path):
    assert world.remote.get(path) == world.remote.call("GET", path, b"") == {}
    assert "no body" in world.remote.request("GET", path, b"x").error(400)
    chunked = {"Transfer-Encoding": "chunked"}
    assert "no body" in world.remote.request("GET", path, b"0\r\n\r\n", chunked).error(400)


@pytest.mark.parametrize("route", ROUTES)
def test_only_its_roles_are_served(world, route):
    for role in ALL:
        client = world.remote.with_key(getattr(world, role).key)
        if route == "DELETE /v1/session":
            assert "no session" in harmless(client, route).error(403)
            client = client.with_key(client.call("POST", "/v1/session", {})["secret"])
        with harmless(client, route) as reply:
            assert (reply.status in (200, 400, 404)) == (role in ROUTES[route][0]), role
            assert reply.status in (200, 400, 403, 404)


@pytest.mark.parametrize("route", [route for route in ROUTES if ROUTES[route][1]])
def test_a_stranger_learns_nothing_of_another_tenant(world, route):
    def attempt(target, name):
        method, path = route.format(id=target, name=name, **PARTS).split()
        query, body = (
            next((table[end] for end in table if route.endswith(end)), None)
            for table in (QUERIES, BODIES)
        )
        upgrade = {"Connection": "Upgrade", "Upgrade": UPGRADES[route]} if route in UPGRADES else {}
        reply = world.tenant.request(
            method, path + (query or ""), body if method == "POST" else None, upgrade
        )
        return reply.status, str(reply.json())

    secrets = [world.victim.name, world.victim.key_id, GIVEN, *world.runs]
    name = world.victim.name if "tenants" in route else GIVEN
    for target in [world.victim.key_id] if "keys" in route else world.runs:
        status, text = attempt(target, name)
        assert status == ROUTES[route][1], text
        if status == 404:
            assert text.replace(target, "none").replace(name, "none") == attempt("none", "none")[1]
        else:
            assert not any(secret in text for secret in secrets)


@pytest.mark.parametrize("report", ["usage", "audit"])
def test_reports_on_another_tenant_are_not_found(world, report):
    for client in (world.tenant, world.own_dashboard):
        assert "no tenant" in client.request(
            "GET", f"/v1/{report}?tenant={world.victim.name}"
        ).error(404)


def test_operators_and_dashboards_see_every_vm_but_no_output(world):
    for client in (world.operator, world.dashboard):
        assert [(s["id"], s["tenant"]) for s in client.sandboxes()] == [
            (run, world.victim.name) for run in world.runs[1:]
        ]
    sandbox = Sandbox(world.operator, {"id": world.runs[1]})
    for verb in ("fork", "snapshots", "resume"):
        sandbox.request(verb).error(404)
    sandbox.request("commands", argv=["true"]).error(404)
    assert world.own_dashboard.sandboxes() == []
    assert "no run" in world.operator.request("GET", f"/v1/runs/{world.runs[0]}").error(404)


def test_a_tenant_is_not_told_how_busy_the_host_is(world):
    assert set(world.tenant.get("/v1/status")) == {"version", "accel"}


def test_a_key_works_as_e2b_sends_it_until_it_is_revoked(world):
    client = world.owner.new_key(tenant=world.tenant.name)
    assert world.remote.call("GET", "/v1/status", headers={"X-API-Key": client.key})["version"]
    world.owner.call("DELETE", f"/v1/keys/{client.key_id}")
    assert "revoked" in client.request("GET", "/v1/status").error(401)


def test_keys_are_stored_only_as_hashes(host, world):
    found = host.try_sh(
        f"grep -al -e {world.victim.key[4:]} -e {world.tenant.key[4:]} {host.home}/mayfly.db*"
    )
    assert found[:2] == [1, ""] and host.sh(
        f"grep -al {world.victim.key_id} {host.home}/mayfly.db*"
    )


def test_a_listener_beyond_loopback_needs_tls(host):
    status, _, stderr = host.try_sh(f"{host.bin}/mayflyd --check --listen 0.0.0.0:8443")
    assert status == 125 and "--tls-cert" in stderr
