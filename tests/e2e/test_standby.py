"""Pre-started interpreters on real VMs. test_standby_programs.py has the wide comparison."""

import base64

import pytest
from client import exact
from standby_cases import CASES, DRAWS, FRESH_CASES

ALL_CASES = CASES | FRESH_CASES
BRIEF = ["python-code", "python-tz", "python-pth", "python-missing", "node-code"]


def request(case):
    files = [
        {"path": name, "content_base64": base64.b64encode(content).decode()}
        for name, content in case.files.items()
    ]
    fields = {"argv": case.argv, "env": case.env, "stdin": case.stdin, "files": files}
    return fields | {"template": "data" if case.kind == "pandas" else "base"}


def outcome(result):
    files = {file["path"]: exact(file, "content") for file in result["files"] if "content" in file}
    streams = {stream: exact(result, stream) for stream in ("stdout", "stderr")}
    return streams | {"status": (result["reason"], result["exit_code"]), "files": files}


def marked(names, brief):
    return [pytest.param(name, marks=() if name in brief else pytest.mark.soak) for name in names]


@pytest.mark.parametrize("name", marked(ALL_CASES, BRIEF))
def test_a_run_is_the_same_with_and_without_a_standby(daemon, name):
    case = ALL_CASES[name]
    first = daemon.run(**request(case), return_files=True)
    fresh = daemon.run(**request(case), return_files=True, prestarted=False)
    case.check(outcome(first), outcome(fresh))
    assert (first.get("prestarted", False), fresh.get("prestarted", False)) == (case.fits, False)


@pytest.mark.parametrize("kind", marked(DRAWS, ["python", "node"]))
def test_no_two_clones_draw_the_same_numbers(daemon, kind):
    results = [daemon.run(**request(DRAWS[kind])) for _ in range(2)]
    assert [(result["prestarted"], result["exit_code"]) for result in results] == [(True, 0)] * 2
    first, second = (result["stdout"].split() for result in results)
    assert first and all(one != other for one, other in zip(first, second, strict=True))


def test_a_standby_reports_its_end_like_any_task(daemon):
    def run(code, **fields):
        result = daemon.run(language="python", code=code, **fields)
        assert result["prestarted"]
        return result["reason"], result["exit_code"], result["stdout"], result["stderr"]

    assert run("print(1)") == ("exited", 0, "1\n", "")
    assert run("print(1); exit('why')") == ("exited", 1, "1\n", "why\n")
    assert run("print('x' * 200000)") == ("exited", 0, "x" * 200000 + "\n", "")
    assert run("import os; os.kill(os.getpid(), 19)", timeout_s=0.5)[:2] == ("timeout", 124)


def test_a_standby_takes_streamed_input_and_signals(daemon, tmp_path):
    (tmp_path / "echo.py").write_text("import sys; print(sys.stdin.seekable(), input())")
    assert daemon.cli("run", tmp_path / "echo.py", input=b"in\n").stdout == b"False in\n"

    # A signal that comes just before a sleep does not end it.
    code = "import time\nprint('up')\nwhile True: time.sleep(0.05)"
    with daemon.stream(language="python", code=code) as reply:
        daemon.call("POST", f"/v1/runs/{reply.until('up')}/signal", {"signal": 2})
        result = reply.result()
    assert (result["prestarted"], result["reason"], result["signal"]) == (True, "signaled", 2)
