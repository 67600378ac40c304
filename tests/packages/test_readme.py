"""The README's commands, as they stand there. The other two files here run `make` and `sudo`."""

import json
import os
import re
import shutil
import subprocess
from contextlib import closing

import pytest
import readme
from host import BUILD, PATIENCE, Host
from internet.repositories import publish_wheels
from sdk import PYTHON
from world import A


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, world):
    """In its world, the names that the README uses lead to stand-ins."""
    world.answer("example.com", A)
    publish_wheels(world.folder / "www/simple/cowsay", "cowsay", ["6.1"])
    with closing(Host(tmp_path_factory.mktemp("host"), world=world)) as host:
        host.quicken()
        yield host.daemon()


@pytest.fixture
def follow(daemon, tmp_path):
    """Runs a section's commands beside a copy of the examples. Returns their lines of output."""
    shutil.copytree(readme.TOP / "examples", tmp_path / "examples")
    env = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}", "HOME": str(tmp_path)}
    # pip finds the SDK that the other tests use, and so needs no network.
    (packages,) = PYTHON.parents[1].glob("lib/*/site-packages")
    env |= {"PYTHONPATH": str(packages), "PIP_NO_INDEX": "1"}
    env |= {"MAYFLY_SOCKET": str(daemon.socket), "MAYFLY_HOME": str(tmp_path / "home")}

    def follow(heading):
        command = ["bash", "-ec", readme.sections()[heading]]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(command, cwd=tmp_path, env=env, timeout=3 * PATIENCE, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()

    yield follow
    subprocess.run(["mayfly", "env", "--close"], env=env, check=True)


def test_call_it_from_a_program(follow):
    text = "".join(follow("Call it from a program"))
    result, end = json.JSONDecoder().raw_decode(text)
    assert (result["stdout"], text[end:]) == ("42\n", "Hello from a sandbox")


def test_keep_state(follow):
    lines = follow("Keep state")
    assert "kept" in lines and any(line.startswith("Python 3.") for line in lines)
    assert sorted(re.findall(r" (running|paused) ", "\n".join(lines))) == [
        "paused",
        "running",
        "running",
    ]
    assert "/dashboard" in lines[-1]


def test_run_code(follow, tmp_path):
    lines = follow("Run code")
    assert lines[:3] == ["42", "a", "b"]
    assert "North,2112.00" in (tmp_path / "results/summary.csv").read_text()
    assert lines[-4:] == [f"example.com at {A}", "6.1", "mine", "Hello from a template"]
