"""How `mayfly` finds the system's daemon. Each command sees a /run of the test's own."""

import os

import pytest
from mock_daemon import PATIENCE, wait_until
from mock_installation import cli_fixture  # noqa: F401

RUN = ["run", "--", "cat"]


@pytest.fixture
def folder(cli):
    """What the commands see as /run/mayfly. The service makes it."""
    (cli.root / "run/mayfly").mkdir(parents=True)
    return cli.root / "run/mayfly"


def start(cli, *words, home=""):
    unshare = ["unshare", "--mount", *["--map-root-user"] * (os.getuid() != 0)]
    through = [*unshare, "sh", "-ec", 'mount --bind "$0" /run; exec "$@"', cli.root / "run"]
    return cli.start(*words, through=through, env={"MAYFLY_HOME": home, "HOME": str(cli.cwd)})


def test_it_is_used_unless_a_home_is_named(cli, folder):
    system, private = cli.listen(folder / "api.sock"), cli.listen()
    assert start(cli, *RUN).communicate(b"a", PATIENCE) == (b"a", b"")
    assert (len(system.requests), len(private.requests)) == (1, 0)
    assert start(cli, *RUN, home=str(cli.home)).communicate(b"b", PATIENCE) == (b"b", b"")
    assert (len(system.requests), len(private.requests)) == (1, 1)


def test_a_command_waits_through_a_restart_and_starts_no_daemon(cli, folder):
    old = cli.listen(folder / "api.sock")
    old.told_to_exit.set()
    command = start(cli, *RUN)
    wait_until(lambda: len(old.requests) > 2)
    old.stop()
    assert b"waiting for the daemon" in command.stderr.readline()
    cli.listen(folder / "api.sock")
    assert command.communicate(b"hello", PATIENCE)[0] == b"hello" and not cli.daemons


def test_a_command_gives_up_when_the_service_does(cli, folder):
    command = start(cli, *RUN)
    assert b"waiting for the daemon" in command.stderr.readline()
    folder.rmdir()
    assert b"systemctl status mayfly" in command.communicate(timeout=PATIENCE)[1]
    assert command.returncode == 125 and not cli.daemons
