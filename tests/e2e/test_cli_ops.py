"""What `top` and `drain` ask of the daemon, and what they show."""

import pytest
from mock_daemon import PATIENCE, error
from mock_installation import cli_fixture, mock_fixture, window_fixture  # noqa: F401

CLEAR, MAIN_SCREEN = b"\x1b[H\x1b[J", b"\x1b[?1049l"


def vm(name, **use):
    about = {"id": name, "kind": "sandbox", "state": "running" if use else "paused"}
    return about | {"created_at": "2020-01-01T00:00:00.000Z"} | ({"use": use} if use else {})


def report(state, runs=0, sandboxes=0, **more):
    return {"state": state, "queued": 0, "runs": runs, "sandboxes": sandboxes, "paused": 0} | more


@pytest.fixture
def vms(mock):
    vms = [
        vm("old"),
        vm("large", cpu_percent=3, memory_bytes=1 << 30, net_sent_bytes=5, net_received_bytes=5),
        vm("busy", cpu_percent=180, memory_bytes=1 << 20, net_sent_bytes=9),
    ]
    mock.pages["GET /v1/vms"] = {"vms": vms}
    return vms


@pytest.mark.parametrize(
    ("words", "order"),
    [
        ("", "busy large old"),
        ("--sort memory", "large busy old"),
        ("--sort net", "large busy old"),
        ("--sort age", "old large busy"),
    ],
)
def test_without_a_terminal_top_prints_one_sorted_picture(cli, vms, words, order):
    totals, rows = cli("top", *words.split()).stdout.decode().split("\n\n")
    assert totals.startswith("Runs 0, sandboxes 3 (1 paused), CPU 183%, memory 1.0G")
    assert [row.split()[0] for row in rows.splitlines()] == ["ID", *order.split()]


@pytest.mark.parametrize("key", [b"q", b"\x03"])
def test_top_fits_its_window_outlasts_errors_and_gives_the_terminal_back(
    cli, mock, window, vms, key
):
    vms[2] |= {"labels": {"\x1b[2J": "\x9b1m\n"}, "template": "\x1b]0;title\x07"}
    settings = window.settings
    window.resize(80, 7)
    top = cli.start_in(window, "top")
    window.until(CLEAR)
    picture = window.until(b"and 2 more").decode()
    assert (
        "busy" in picture and picture.count("\n") < 6 and picture.replace("\r\n", "").isprintable()
    )
    mock.pages["GET /v1/vms"] = 503, error("unavailable", "back soon")
    window.until(b"back soon")
    mock.pages["GET /v1/vms"] = {"vms": [vm("new")]}
    window.until(b"new")
    window.type(key)
    window.until(MAIN_SCREEN)
    assert top.wait(PATIENCE) == 0 and window.settings == settings


def test_drain_tells_each_change_once(cli, mock):
    later = iter([report("draining", 2), report("draining", 1), report("drained")])
    mock.pages |= {"POST /v1/drain": report("draining", 2), "GET /v1/drain": lambda: next(later)}
    done = cli("drain", "--sandboxes", "wait")
    assert [line.split(b", ")[1] for line in done.stderr.splitlines()] == [b"2 runs", b"1 runs"]
    assert done.returncode == 0 and done.stdout.startswith(b"drained")
    assert mock.requests[0][2] == {"sandboxes": "wait"}


@pytest.mark.parametrize(
    ("words", "state", "complaint"),
    [
        ("--timeout 10ms", report("draining", 1), b"not empty in time"),
        ("", report("serving"), b"undone"),
        ("", report("draining", 0, 1, failures=[{"id": "a", "message": "fails"}]), b"a fails"),
        ("--undo --detach", None, b"stand alone"),
        ("--sandboxes kill", None, b"pause or wait"),
    ],
)
def test_a_drain_that_does_not_get_there_fails(cli, mock, words, state, complaint):
    mock.pages |= {"POST /v1/drain": state, "GET /v1/drain": state}
    done = cli("drain", *words.split())
    assert done.returncode == 125 and complaint in done.stderr


def test_drain_starts_no_daemon_and_without_one_promises_nothing(cli):
    done = cli("drain")
    assert done.returncode == 125 and b"no daemon" in done.stderr and not cli.home.exists()
