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
    env = {"PATH": f"{BUILD}/bin:{PYTHON.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    env |= {"MAYFLY_SOCKET": str(daemon.path), "MAYFLY_HOME": str(tmp_path / "home")}

    def follow(heading):
        command = ["bash", "-ec", readme.sections()[heading]]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(command, cwd=tmp_path, env=env, timeout=3 * PATIENCE, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()

    yield follow
    subprocess.run(["mayfly", "env", "--close"], env=env, check=True)


def test_no_section_has_commands_that_no_test_runs():
    here = ["Run code", "Keep state", "Call it from a program"]
    assert list(readme.sections()) == ["Mayfly", "Install", *here]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [readme.TOP / "README.md", *readme.TOP.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page}: {path}#{anchor}"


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
