"""A task that is root can take its agent's place. Whatever it says ends only its own run."""

import json
import struct

import pytest
from client import task

FILE, FILE_DATA, STDOUT, EXIT, STARTED, ENDED, DONE = 1, 2, 5, 7, 9, 10, 11
REPORT = {"status": 0, "timed_out": False, "out_of_memory": False}
REPORT |= {"wall_ms": 1, "cpu_ms": 1, "peak_memory_bytes": 1}


def frame(kind, payload=b""):
    payload = json.dumps(payload).encode() if type(payload) is dict else payload
    return struct.pack(">BI", kind, len(payload)) + payload


END = frame(ENDED, REPORT)


def argv(once, for_ever=b"", *more):
    return ["sudo", "python3", "-Sc", task("false_agent.py"), once.hex(), for_ever.hex(), *more]


@pytest.mark.parametrize(
    ("says", "reason", "words"),
    [
        pytest.param([b"\5\xff\xff\xff\xff"], "vm_failed", "limit", id="huge"),
        pytest.param([b"\x63\0\0\0\0"], "vm_failed", "unknown type", id="unknown"),
        pytest.param([frame(STDOUT, b"cut")[:-1], b"", "close"], "vm_failed", "closed", id="cut"),
        pytest.param([b"\5\0"], "timeout", "timeout", id="silent within a frame"),
        pytest.param([b"", frame(STDOUT)], "vm_failed", "empty", id="endless empty frames"),
        pytest.param([b"", frame(STDOUT, b"x")], "timeout", "timeout", id="endless tiny frames"),
        pytest.param(
            [END, frame(FILE, {"path": "x"})], "output_limit", "16 MiB", id="endless files"
        ),
        pytest.param([frame(STARTED)], "vm_failed", "out of turn", id="restarts its timeout"),
        pytest.param(
            [frame(EXIT, {"exit_code": 0})], "vm_failed", "out of turn", id="forges an exit"
        ),
        pytest.param([frame(ENDED, b"[" * 999)], "vm_failed", "nests", id="not JSON"),
        pytest.param(
            [frame(ENDED, REPORT | {"cpu_ms": -1})], "vm_failed", "malformed", id="negative"
        ),
        pytest.param(
            [END + frame(FILE_DATA, b"x")], "vm_failed", "without the file", id="stray bytes"
        ),
        pytest.param(
            [frame(DONE, {"error": "\x1b[2J" * 999})], "vm_failed", "[2J", id="long error"
        ),
    ],
)
def test_the_run_ends_with_the_cause(daemon, says, reason, words):
    timeout_s = 12 if reason == "timeout" else 200
    result = daemon.run(argv=argv(*says), return_files=True, timeout_s=timeout_s)
    assert result["reason"] == reason and words in result["message"], result["stderr"]
    assert "usage" not in result or result["usage"]["wall_ms"] == 1, "the real agent spoke"
    assert daemon.output("echo next") == "next\n"


@pytest.mark.parametrize("path", ["../escaped", "a/../../escaped", "{root}/escaped"])
def test_a_false_path_is_written_nowhere(daemon, tmp_path, path):
    file = frame(FILE, {"path": path.format(root=tmp_path)}) + frame(FILE_DATA, b"x")
    done = daemon.cli("run", "-o", tmp_path / "out", "--", *argv(END + file + frame(DONE, {})))
    assert done.returncode == 125 and b"path" in done.stderr
    assert [found.name for found in tmp_path.rglob("*")] == ["out"]


def test_a_file_is_not_written_through_a_link_that_came_before_it(daemon, tmp_path):
    link = frame(FILE, {"path": "a", "type": "symlink", "target": ".."})
    file = frame(FILE, {"path": "a/escaped"}) + frame(FILE_DATA, b"x")
    daemon.cli("run", "-o", tmp_path / "out", "--", *argv(END + link + file + frame(DONE, {})))
    assert [found.name for found in tmp_path.iterdir()] == ["out"]
