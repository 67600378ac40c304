"""The files of a sandbox: one by one, as trees, and watched."""

import os
import uuid

import pytest
from box import FILE, FILE_DATA, START, new_box
from client import Connection, exact, task
from host import wait_until


@pytest.fixture(scope="module")
def box(host):
    with new_box(host.daemon()) as box:
        yield box


@pytest.fixture
def folder(box):
    return box.call("POST", "folders", {"path": f"tests/{uuid.uuid4().hex}"})["path"]


def names(box, folder, **query):
    entries = box.get("entries", path=folder, **query)["entries"]
    return [entry["path"].removeprefix(f"{folder}/") for entry in entries]


def test_a_file_comes_back_as_it_went_in(box, folder):
    path, content = f"{folder}/new/a +&".encode() + b"\xff", os.urandom(1_000_001)
    entry = box.write(path, iter([content[:5], content[5:]]), mode=0o750, mtime=1234)
    assert exact(entry, "path") == path and box.read(path) == content
    assert [entry[key] for key in ("size", "mode", "mtime", "owner")] == [
        1_000_001,
        0o750,
        1234,
        "user",
    ]
    assert box.get("stat", path=path) == entry
    assert box.get("stat", path=f"{folder}/new")["owner"] == "user"
    assert box.write("~/empty", b"", user="root")["path"] == "/root/empty"
    assert box.read("empty", user="root") == b""
    assert b"MemTotal" in box.read("../../proc/meminfo")


def test_a_write_goes_through_a_link_and_keeps_owner_and_mode(box, folder):
    box.sh("echo old >file; chmod 700 file; ln -s file link", cwd=folder, user="root")
    box.write(f"{folder}/link", b"new")
    assert box.get("stat", path=f"{folder}/link")["target"] == "file"
    entry = box.get("stat", path=f"{folder}/link", follow=True)
    assert (entry["owner"], entry["mode"], entry["size"]) == ("root", 0o700, 3)


def test_a_cut_upload_leaves_the_old_file_and_nothing_else(box, folder):
    box.write(f"{folder}/file", b"old")
    upload = Connection(box.client.socket)
    upload.request("PUT", box.url("files", path=f"{folder}/file"), b"ne", {"Content-Length": "3"})
    wait_until(lambda: len(names(box, folder)) == 2)
    upload.close()
    wait_until(lambda: names(box, folder) == ["file"])
    assert box.read(f"{folder}/file") == b"old"


def test_a_full_disk_is_told_as_such_and_not_logged(host, box, folder):
    box.sh(
        None,
        argv=["python3", "-c", task("mount.py"), "tmpfs", folder, "0", "size=64k"],
        user="root",
    )
    assert "No space" in box.request("PUT", "files", bytes(3 << 20), path=f"{folder}/x").error(507)
    assert names(box, folder) == [] and folder not in host.log()


def test_a_list_is_sorted_and_comes_in_pages(box, folder):
    box.sh("mkdir -p a/b; touch a/b/c a/d a.x z; mkfifo p; ln -s a l", cwd=folder)
    everything = ["a", "a/b", "a/b/c", "a/d", "a.x", "l", "p", "z"]
    assert names(box, folder) == ["a", "a.x", "l", "p", "z"]
    assert names(box, f"{folder}/l") == ["b", "d"]
    pages = [box.get("entries", path=folder, depth=9, limit=2)]
    while "next" in pages[-1]:
        pages.append(box.get("entries", path=folder, depth=9, limit=2, after=pages[-1]["next"]))
    entries = [entry for page in pages for entry in page["entries"]]
    assert [entry["path"] for entry in entries] == [f"{folder}/{name}" for name in everything]
    assert [entry["type"] for entry in entries[-3:]] == ["symlink", "other", "file"]
    assert len(pages) == 4
    assert "no regular file" in box.request("GET", "files", path=f"{folder}/p").error(409)


def test_moving_and_removing(box, folder):
    box.write(f"{folder}/a/file", b"x")
    moved = box.call("POST", "move", {"path": f"{folder}/a", "to": f"{folder}/b/c"})
    assert moved["type"] == "directory" and names(box, folder, depth=3) == ["b", "b/c", "b/c/file"]
    assert "not empty" in box.request("DELETE", "files", path=f"{folder}/b").error(409)
    box.call("DELETE", "files", path=f"{folder}/b", recursive=True)
    assert names(box, folder) == []


@pytest.mark.parametrize(
    ("method", "route", "fields", "status", "words"),
    [
        ("GET", "files", {}, 400, '"path"'),
        ("GET", "files", {"path": "a\0b"}, 400, "NUL"),
        ("GET", "files", {"path": "x" * 300}, 400, "too long"),
        ("GET", "files", {"path": "none"}, 404, "/home/user/none"),
        ("GET", "files", {"path": "/tmp"}, 409, "folder"),
        ("PUT", "files", {"path": "/tmp"}, 409, "folder"),
        ("PUT", "files", {"path": "/etc/passwd/x"}, 409, "Not a directory"),
        ("PUT", "files", {"path": "x", "mode": 4095}, 400, "mode"),
        ("POST", "files", {"path": "x"}, 400, "Upgrade"),
        ("DELETE", "files", {"path": "none"}, 404, "none"),
        ("GET", "stat", {"path": "x", "user": "none"}, 400, "no user"),
        ("GET", "entries", {"path": "/etc/passwd"}, 409, "not a folder"),
        ("GET", "entries", {"path": "none"}, 404, "none"),
        ("GET", "watch", {"path": "none"}, 404, "none"),
        ("POST", "folders", {"path": "/tmp"}, 409, "exists"),
        ("POST", "move", {"path": "x"}, 400, '"to"'),
    ],
)
def test_a_wrong_request_names_its_fault(box, method, route, fields, status, words):
    body, query = (fields, {}) if route in ("folders", "move") else (None, fields)
    assert words in box.request(method, route, body, **query).error(status)


def test_a_tree_comes_back_as_it_went_in(box, folder):
    file = {"path": "t/d/f", "type": "file", "mode": 0o751, "mtime": 99, "mtime_ns": 5}
    with box.frames("POST", "files", start=False, path=f"{folder}/new") as upload:
        upload.send(FILE, {"path": "t", "type": "directory", "mode": 0o700})
        upload.send(FILE, file)
        upload.send(FILE_DATA, b"bytes")
        upload.send(FILE, {"path": "t/l", "type": "symlink", "target": "/etc"})
        upload.send(START)
        assert upload.rest() == ([], {})
    with box.frames("GET", "files", path=f"{folder}/new/t/") as download:
        frames, end = download.rest()
    top, _, back, content, link = (payload for _, payload in frames)
    assert (top["path"], top["mode"], link["target"], end) == ("t", 0o700, "/etc", {})
    assert (back, content) == (file | {"size": 5}, b"bytes")


def test_a_failure_in_a_tree_is_its_exit(box, folder):
    with box.frames("GET", "files", path="none") as download:
        assert download.rest()[1]["error"]["code"] == "not_found"
    with box.frames("POST", "files", start=False, path=folder) as upload:
        upload.send(FILE, {"path": "../out"})
        upload.send(START)
        assert ".." in upload.rest()[1]["error"]["message"]


def test_a_watch_tells_each_change_as_it_happens(box, folder):
    with box.lines("GET", "watch", path=folder) as watch:
        assert next(watch) == {"type": "started"}
        box.write(f"{folder}/a", b"x")
        box.sh("chmod 600 a; mv a b; echo >>b; rm b", cwd=folder)
        events = " ".join("{type}:{path}".format(**next(watch)) for _ in range(7))
    assert events == "create:a write:a chmod:a rename:a create:b write:b remove:b"


def test_a_watcher_keeps_changes_until_asked_and_follows_new_and_moved_folders(box, folder):
    watcher = "watchers/" + box.call("POST", "watchers", {"path": folder, "recursive": True})["id"]

    def after(script):
        box.sh(script, cwd=folder)
        return " ".join("{type}:{path}".format(**event) for event in box.get(watcher)["events"])

    assert after("mkdir -p a/b; : >a/b/f") == "create:a create:a/b create:a/b/f"
    assert after("mv a z") == "rename:a create:z create:z/b create:z/b/f"
    assert after("echo >>z/b/f") == "write:z/b/f"
    assert box.get(watcher) == {"events": []}
    box.call("DELETE", watcher)
    box.request("GET", watcher).error(404)


@pytest.mark.soak
def test_watchers_and_their_events_have_limits(box, folder):
    watchers = [box.call("POST", "watchers", {"path": folder})["id"] for _ in range(63)]
    with box.lines("GET", "watch", path=folder):
        assert "64" in box.request("POST", "watchers", {"path": folder}).error(429)
    wait_until(lambda: box.request("POST", "watchers", {"path": "/root"}).status == 201)
    for watcher in watchers[1:]:
        box.call("DELETE", f"watchers/{watcher}")
    box.sh("exec 3>a 4>b; for i in $(seq 9000); do echo >&3; echo >&4; done", cwd=folder)
    events = []
    while page := box.get(f"watchers/{watchers[0]}")["events"]:
        events += page
    assert len(events) == 16385 and events[-1]["type"] == "overflow"


def test_a_path_may_be_as_long_as_the_limit_once_it_is_absolute(box):
    longest = "/" + "a/" * 1999 + "a"
    box.request("GET", "stat", path=longest).error(404)
    assert "absolute" in box.request("GET", "stat", path=longest[1:]).error(400)
