"""How `mayfly dashboard` gets a ticket to a browser, before a mock of the daemon."""

import http.client
import os
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from mock_daemon import PATIENCE, wait_until
from mock_installation import cli_fixture, mock_fixture  # noqa: F401

PAGE = "https://mayfly.test:8443/dashboard/"
LINK = f"{PAGE}#ticket=mfs_0123"


@pytest.fixture(autouse=True)
def ticket(mock):
    mock.pages["POST /v1/session"] = 201, {"secret": "mfs_0123"}
    mock.pages["GET /v1/status"]["url"] = "https://mayfly.test:8443"


def get(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
    connection.request("GET", urlsplit(url).path)
    return connection.getresponse()


def test_the_ticket_goes_to_one_request_of_this_user_and_into_no_argument(cli):
    browser, given = (
        cli.write("browser", b'#!/bin/sh\necho "$@" >"$0.new" && mv "$0.new" "$0.url"'),
        cli.cwd / "browser.url",
    )
    browser.chmod(0o755)
    process = cli.start("dashboard", env={"BROWSER": str(browser)})
    wait_until(given.exists)
    url = given.read_text().strip()
    assert url.startswith("http://127.0.0.1:") and "mfs_" not in url

    as_root = ["unshare", "--map-root-user", "--map-auto"] if os.geteuid() else []
    curl = ["curl", "--silent", "--include", "--noproxy", "*", url]
    stranger = subprocess.run(
        [*as_root, "setpriv", "--reuid=1", *curl], cwd="/", capture_output=True, check=False
    )
    assert (stranger.returncode in (52, 55, 56), stranger.stdout) == (True, b"")
    with pytest.raises(ConnectionError):
        get(url.rpartition("/")[0] + "/")
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)):
        assert get(url).headers["Location"] == LINK

    stdout, stderr = process.communicate(timeout=PATIENCE)
    assert (process.returncode, stdout.decode(), b"mfs_" in stderr) == (0, f"{PAGE}\n", False)
    with pytest.raises(ConnectionRefusedError):
        get(url)


@pytest.mark.parametrize(
    ("env", "why"), [({}, b"no display"), ({"BROWSER": "false"}, b"false could not")]
)
def test_without_a_browser_the_link_is_printed(cli, env, why):
    done = cli("dashboard", env=env)
    assert (done.returncode, done.stdout.decode()) == (0, f"{LINK}\n") and why in done.stderr


def test_the_ticket_is_for_the_callers_key_and_the_port_is_that_of_env(cli, mock):
    del mock.pages["GET /v1/status"]["url"]
    done = cli("dashboard", "--print", env={"MAYFLY_API_KEY": "e2b_89ab", "BROWSER": "false"})
    route, headers, body = mock.requests[-1]
    assert (route, body, done.stderr) == ("POST /v1/session", {"ticket": True}, b"")
    assert headers["Authorization"] == "Bearer e2b_89ab"
    assert f"'http://{urlsplit(done.stdout.decode()).netloc}'" in cli("env").stdout.decode()
