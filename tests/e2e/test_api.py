"""The API refuses bad requests clearly, and is what its description says."""

import json
import re
import socket
import struct

import pytest
import yaml
from client import DESCRIPTION, ROOT

TRUE = {"argv": ["true"]}
CODE = {"language": "bash", "code": "true"}


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ("", 400, "malformed JSON"),
        ('{"argv": ["true"],}', 400, "line 1, column 19"),
        ('{"argv": ["a"], "argv": ["b"]}', 400, "duplicate"),
        (b'{"code": "\xff"}', 400, "malformed JSON"),
        ("[]", 400, "must be an object"),
        ('{"env":' + "[" * 100_000, 400, "nests more than"),
        ({}, 400, '"code" or "argv"'),
        (TRUE | {"timeout": 5}, 400, '"timeout"'),
        (TRUE | CODE, 400, '"argv" and "code"'),
        ({"argv": []}, 400, '"argv"'),
        ({"argv": "ls"}, 400, '"argv"'),
        ({"argv": ["ls", 1]}, 400, '"argv"[1]'),
        ({"argv": ["l\0s"]}, 400, '"argv"[0]'),
        ({"argv": ["x" * 200_000]}, 413, '"argv"'),
        (CODE | {"args": ["x" * 100_000] * 11}, 413, '"args"'),
        ({"code": "1"}, 400, '"language"'),
        (CODE | {"language": "cobol"}, 400, '"language"'),
        (CODE | {"code": 7}, 400, '"code"'),
        (CODE | {"code": "#" * (9 << 20)}, 413, '"code"'),
        (CODE | {"filename": "../x"}, 400, '"filename"'),
        (TRUE | {"stdin_base64": "!"}, 400, '"stdin_base64"'),
        (TRUE | {"env": ["A=1"]}, 400, '"env"'),
        (TRUE | {"env": {"A": 1}}, 400, '"env".A'),
        (TRUE | {"env": {"A=B": ""}}, 400, '"env"'),
        (TRUE | {"files": {}}, 400, '"files"'),
        (TRUE | {"files": [{"path": "a"}, {"path": "b/../../c"}]}, 400, '"files"[1]: "path"'),
        (TRUE | {"files": [{"path": "a", "data": ""}]}, 400, '"data"'),
        (TRUE | {"files": [{"path": "a", "mode": "644"}]}, 400, '"mode"'),
        (TRUE | {"return_files": "yes"}, 400, '"return_files"'),
        (TRUE | {"timeout_s": "5"}, 400, '"timeout_s"'),
        (TRUE | {"timeout_s": 0}, 400, '"timeout_s"'),
        (TRUE | {"timeout_s": 1e30}, 400, '"timeout_s"'),
        (TRUE | {"cpus": 33}, 400, '"cpus"'),
        (TRUE | {"cpus": 1.5}, 400, '"cpus"'),
        (TRUE | {"memory_mib": -512}, 400, '"memory_mib"'),
        (TRUE | {"memory_mib": 200_000}, 400, '"memory_mib"'),
        (TRUE | {"disk_mib": 2**40}, 400, '"disk_mib"'),
        (TRUE | {"template": "nonesuch"}, 404, '"template"'),
        (TRUE | {"template": "a/b"}, 400, '"template"'),
        (TRUE | {"packages": "pip:a"}, 400, '"packages"'),
        (TRUE | {"packages": ["pip:a", "gem:b"]}, 400, '"packages"[1]'),
        (TRUE | {"packages": ["pip:--index-url=x"]}, 400, "does not name a package"),
        (TRUE | {"packages": ["apt:a\nb"]}, 400, "printable"),
        (TRUE | {"packages": ["npm:" + "a" * 200]}, 413, "200 bytes"),
        (TRUE | {"network": "yes"}, 400, '"network"'),
        (TRUE | {"network": {"allow": ["https://a.test/"]}}, 400, '"allow"'),
        (TRUE | {"stdin": "x" * (33 << 20)}, 413, "larger than 32 MiB"),
    ],
    ids=lambda value: str(value)[:40].encode("ascii", "backslashreplace").decode(),
)
def test_a_bad_request_is_refused_by_name(daemon, body, status, named):
    assert named in daemon.request("POST", "/v1/runs", body).error(status)


def test_an_oversized_body_of_unknown_length_is_refused(daemon):
    chunks = (b" " * (1 << 20) for _ in range(33))
    assert "larger than" in daemon.request("POST", "/v1/runs", chunks).error(413)


def test_null_is_the_same_as_absent(daemon):
    assert daemon.run(**TRUE, env=None, code=None, memory_mib=512.0)["exit_code"] == 0


def multipart(*parts, end="--xx--\r\n"):
    heads = [
        f"--xx\r\nContent-Disposition: form-data; {head}\r\n\r\n{text}\r\n" for head, text in parts
    ]
    return "".join(heads) + end


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (multipart(('name="file"; filename="a"', "1")), "first part"),
        (multipart(('name="request"', json.dumps(TRUE)), ('name="x"', "1")), "no file name"),
        (multipart(('name="request"', "{}"), ('name="x"; filename="../a"', "1")), '".."'),
        (
            multipart(
                ('name="request"', json.dumps(TRUE)), ('name="x"; filename="a"', "1"), end=""
            ),
            "last boundary",
        ),
    ],
    ids=["order", "nameless", "path", "cut"],
)
def test_a_bad_multipart_body_is_refused(daemon, body, named):
    headers = {"Content-Type": "multipart/form-data; boundary=xx"}
    assert named in daemon.request("POST", "/v1/runs", body, headers).error(400)


@pytest.mark.parametrize(
    "frames", [b"\x04\0\0\0\1x", b"\x02\0\0\0\1x", b"\x63\0\0\0\0", b"\x01\xff\xff\xff\xff"]
)
def test_a_bad_frame_from_a_client_ends_its_run_and_says_why(daemon, frames):
    body = json.dumps(TRUE)
    with socket.socket(socket.AF_UNIX) as sock:
        sock.connect(str(daemon.socket))
        head = "POST /v1/runs HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: mayfly-stream"
        sock.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        replies = sock.makefile("rb")
        assert b" 101 " in replies.readline()
        assert any(
            line.startswith(b"Mayfly-Run-Id") for line in list(iter(replies.readline, b"\r\n"))
        )
        sock.sendall(frames)
        kind, length = struct.unpack(">BI", replies.read(5))
        result = json.loads(replies.read(length))
    assert (kind, result["reason"]) == (7, "cancelled") and "frame" in result["message"]


def test_wrong_paths_and_methods_are_told_apart(daemon):
    assert "/v1/openapi.yaml" in daemon.request("GET", "/v2/runs").error(404)
    assert "there is no" in daemon.request("GET", "/v1%2Fstatus").error(404)
    assert "a/b" in daemon.request("DELETE", "/v1/runs/a%2Fb").error(404)
    reply = daemon.request("PUT", "/v1/status")
    assert reply.headers["Allow"] == "GET" and "GET" in reply.error(405)


def test_the_description_has_exactly_the_servers_routes(daemon):
    served = set()
    others = [ROOT / "api/ops/routes.c", ROOT / "api/dashboard/sessions.c"]
    for source in [*(ROOT / "api/v1").rglob("*.c"), *others]:
        text = source.read_text()
        prefixes = {"": ""} | dict(re.findall(r'#define (\w+) "(/v1[^"]*)"', text))
        for method, prefix, rest in re.findall(r'\{ "([A-Z]+|\*)", ?(\w*) ?(?:"(/[^"]*)")?,', text):
            path = prefixes[prefix] + rest.replace("{rest}", "{path}")
            served.add((method.replace("*", "GET"), path))
    described = {
        (method.upper(), path)
        for path, item in DESCRIPTION["paths"].items()
        for method in item.keys() - {"parameters"}
    }
    assert served == described
    with daemon.request("GET", "/v1/openapi.yaml") as reply:
        assert yaml.safe_load(reply.raw.read()) == DESCRIPTION


def test_the_description_has_exactly_the_fields_of_a_run(daemon):
    listed = daemon.request("POST", "/v1/runs", {"?": 1}).error(400).split("the fields are ")[1]
    described = DESCRIPTION["components"]["schemas"]["RunRequest"]["properties"]
    assert set(listed.split(", ")) == {name for name in described if "_base64" not in name}


def test_status_tells_how_vms_are_run(host, daemon):
    assert daemon.get("/v1/status")["accel"] == ("emulated" if host.emulated else "kvm")


def test_the_socket_is_its_owners_alone(daemon):
    assert daemon.socket.stat().st_mode & 0o777 == 0o600
