"""`mayfly env` and its loopback port, before a mock of the daemon."""

import http.client
import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mock_daemon import PATIENCE, error
from mock_installation import cli_fixture, mock_fixture  # noqa: F401
from sdk import URLS, exported

CURL_HUNG_UP = (52, 55, 56)


def variables(cli, **env):
    done = cli("env", env=env)
    assert done.returncode == 0, done.stderr
    return exported(done.stdout.decode())


def get_status(env):
    connection = http.client.HTTPConnection(urlsplit(env["E2B_API_URL"]).netloc, timeout=PATIENCE)
    connection.request("GET", "/v1/status")
    return connection.getresponse()


def test_the_port_and_the_key_stay_the_same(cli, mock):
    first = variables(cli)
    port = urlsplit(first["E2B_API_URL"]).port
    assert {first[name] for name in URLS} == {f"http://127.0.0.1:{port}"}
    assert (first["E2B_DOMAIN"], first["E2B_API_KEY"]) == (f"localhost:{port}", "e2b_0123")
    assert (cli.home / "env/private/key").stat().st_mode & 0o077 == 0
    assert variables(cli) == first

    assert cli("env", "--close").returncode == 0
    with pytest.raises(ConnectionRefusedError):
        get_status(first)
    assert variables(cli) == first
    assert get_status(first).status == 200
    assert mock.routes.count("POST /v1/keys") == 1


def test_a_revoked_key_is_replaced_and_the_callers_own_comes_first(cli, mock):
    def refuse_old_key(handler):
        if is_old := handler.headers["X-API-Key"] == "e2b_0123":
            handler.answer(401, error("unauthorized", "revoked"))
        return is_old

    variables(cli)
    mock.intercept, mock.pages["POST /v1/keys"] = refuse_old_key, {"secret": "e2b_4567"}
    assert variables(cli)["E2B_API_KEY"] == "e2b_4567"
    assert variables(cli, MAYFLY_API_KEY="e2b_89ab")["E2B_API_KEY"] == "e2b_89ab"


def test_a_port_that_has_been_taken_is_left_for_another(cli, mock):
    port = urlsplit(variables(cli)["E2B_API_URL"]).port
    cli("env", "--close")
    with socket.create_server(("127.0.0.1", port)):
        env = variables(cli)
    assert urlsplit(env["E2B_API_URL"]).port != port
    assert get_status(env).status == 200


def test_nobody_else_can_take_the_port_for_ipv6(cli, mock):
    port = urlsplit(variables(cli)["E2B_API_URL"]).port
    with pytest.raises(OSError):
        socket.create_server(("::1", port), family=socket.AF_INET6)


def test_a_connection_starts_a_private_daemon_that_has_exited(cli):
    env = variables(cli)
    assert cli("shutdown").returncode == 0
    assert get_status(env).status == 200
    assert len(cli.daemons) == 2


def test_a_daemon_of_somebody_elses_is_not_started(cli):
    other = cli.listen(cli.root / "other.sock")
    env = variables(cli, MAYFLY_SOCKET=str(other.path))
    try:
        other.stop()
        reply = get_status(env)
        assert (reply.status, cli.daemons) == (503, [])
        assert b"other.sock" in reply.read()
    finally:
        cli("env", "--close", env={"MAYFLY_SOCKET": str(other.path)})


def test_an_operators_listener_is_named_and_no_port_is_opened(cli, mock):
    mock.pages["GET /v1/status"]["url"] = "https://mayfly.test:8443"
    env = variables(cli)
    assert {env[name] for name in URLS} == {"https://mayfly.test:8443"}
    assert env["E2B_DOMAIN"] == "mayfly.test:8443"
    assert not (cli.home / "env/private/port").exists()


def test_another_user_is_hung_up_on(cli, mock):
    url = variables(cli)["E2B_API_URL"]
    curl = ["curl", "--silent", "--noproxy", "*", f"{url}/v1/status"]
    as_root = ["unshare", "--map-root-user", "--map-auto"] if os.geteuid() else []
    mock.requests.clear()
    done = subprocess.run([*as_root, "setpriv", "--reuid=1", *curl], cwd="/", check=False)
    assert (done.returncode in CURL_HUNG_UP, mock.requests) == (True, [])
    assert b"version" in subprocess.check_output(curl)


def test_no_port_is_opened_where_users_cannot_be_told_apart(cli, mock):
    done = cli("env", through=[sys.executable, Path(__file__).with_name("without_netlink.py")])
    assert (done.returncode, done.stdout) == (125, b"")
    assert b"tcp_diag" in done.stderr and b"--listen" in done.stderr
