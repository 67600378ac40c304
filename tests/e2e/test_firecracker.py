"""All of mayfly-firecracker that comes before a VM: its command line, its API and config files."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from host import HERE, PATIENCE

sys.path.append(str(HERE.parent / "firecracker"))
from front import PROGRAM, Front, connect  # noqa: E402

MACHINE = {"vcpu_count": 2, "mem_size_mib": 256}
DRIVE = {"drive_id": "a", "path_on_host": "disk", "is_root_device": False}
NIC = {"iface_id": "a", "host_dev_name": "tap0"}
BALLOON = {"amount_mib": 64, "deflate_on_oom": True}
SNAPSHOT = {"snapshot_path": "disk", "mem_file_path": "disk"}
START = {"action_type": "InstanceStart"}


@pytest.fixture(scope="module")
def lonely(tmp_path_factory):
    """A copy with no launcher beside it, so that nothing here can start a VM."""
    return shutil.copy(PROGRAM, tmp_path_factory.mktemp("bin"))


def furnish(folder):
    (folder / "disk").write_bytes(bytes(512))
    os.mkfifo(folder / "fifo")
    return folder


@pytest.fixture
def folder(tmp_path):
    return furnish(tmp_path)


@pytest.fixture
def front(folder, lonely):
    with Front(folder, "--id", "my-vm", program=lonely) as front:
        yield front


@pytest.fixture(scope="module")
def untouched(tmp_path_factory, lonely):
    with Front(furnish(tmp_path_factory.mktemp("front")), program=lonely) as front:
        yield front


@pytest.fixture
def run(folder, lonely):
    return lambda *options: subprocess.run(
        [lonely, *options], cwd=folder, capture_output=True, text=True, timeout=PATIENCE
    )


def test_it_tells_its_name_state_and_defaults(front, run):
    version = front.get("/version/")["firecracker_version"]
    assert run("--version").stdout.splitlines()[0] == f"Firecracker v{version}"
    info = {"id": "my-vm", "state": "Not started", "vmm_version": version, "app_name": "Mayfly"}
    assert front.get("/") == info
    assert front.get("/machine-config").items() >= {"vcpu_count": 1, "mem_size_mib": 128}.items()


@pytest.mark.parametrize(
    ("call", "body", "words"),
    [
        ("GET /nothing", None, "no call GET /nothing"),
        ("DELETE /drives/a", None, "no call DELETE"),
        ("GET /", {}, "no body"),
        ("PUT /entropy", None, "needs a JSON body"),
        ("PUT /entropy", b"{\n,", "line 2"),
        ("PUT /entropy", b"\xff", "malformed"),
        ("PUT /entropy", [], "must be an object"),
        pytest.param("PUT /entropy", b"[" * 999, "nests", id="deep"),
        pytest.param("PUT /entropy", b" " * 51199 + b"{}", "larger than 51200", id="long"),
        ("PUT /entropy", {"rate": 1}, 'unknown field "rate"'),
        ("PUT /entropy", {"rate_limiter": {"ops": {"size": 1}}}, '"ops": "refill_time" is missing'),
        ("PUT /machine-config", {"vcpu_count": 1}, '"mem_size_mib" is missing'),
        *[
            ("PUT /machine-config", MACHINE | {"vcpu_count": count}, "from 1 to 32")
            for count in (0, 33, -1, 1.5, "2", True, 2**32 + 1)
        ],
        ("PUT /machine-config", MACHINE | {"mem_size_mib": 63}, "from 64 to"),
        ("PUT /machine-config", MACHINE | {"smt": 1}, "true or false"),
        ("PATCH /machine-config", {}, "empty"),
        ("PATCH /machine-config", {"vcpus": 2}, 'unknown field "vcpus"'),
        ("PUT /boot-source", {"kernel_image_path": "none"}, "kernel none: No such file"),
        ("PUT /boot-source", {"kernel_image_path": "fifo"}, "neither a file"),
        ("PUT /boot-source", {"kernel_image_path": "disk\0"}, "without a NUL"),
        ("PUT /boot-source", {"kernel_image_path": "disk", "initrd_path": "."}, "initrd ."),
        ("PUT /boot-source", {"kernel_image_path": "disk", "boot_args": "x" * 2048}, "2047 bytes"),
        ("PUT /drives/b", DRIVE, "id in the path"),
        ("PUT /drives/", DRIVE, "no call PUT /drives"),
        ("PUT /drives/a-b", DRIVE | {"drive_id": "a-b"}, "underscores"),
        ("PUT /drives/a", DRIVE | {"path_on_host": "fifo"}, "neither a file"),
        ("PUT /drives/a", DRIVE | {"cache_type": "None"}, "one of Unsafe, Writeback"),
        ("PUT /drives/a", DRIVE | {"partuuid": "1 init=/x"}, "only the characters"),
        ("PUT /network-interfaces/a", NIC | {"host_dev_name": "t" * 16}, "15 bytes"),
        *[
            ("PUT /network-interfaces/a", NIC | {"guest_mac": mac}, "must look like")
            for mac in (
                "6:0:0:0:0:1",
                "06:00:00:00:00:0g",
                "06-00-00-00-00-01",
                "6:0:0:0:0:01:2:03",
            )
        ],
        ("PUT /vsock", {"guest_cid": 2, "uds_path": "v"}, "from 3 to"),
        ("PUT /vsock", {"guest_cid": 3, "uds_path": "disk"}, "not a socket"),
        ("PUT /vsock", {"guest_cid": 3, "uds_path": "api.sock"}, "another program listens"),
        ("PUT /balloon", BALLOON | {"amount_mib": 129}, "does not fit in 128 MiB"),
        ("GET /balloon", None, "no balloon"),
        ("PUT /logger", {"level": "loud"}, "one of"),
        ("PUT /metrics", {"metrics_path": "no/such"}, "No such file"),
        ("PUT /actions", START, "PUT /boot-source first"),
        ("PUT /snapshot/load", {"snapshot_path": "disk"}, "exactly one"),
        ("PUT /snapshot/load", SNAPSHOT, "disk: not a snapshot of Mayfly's"),
        # Too early.
        ("PUT /actions", {"action_type": "SendCtrlAltDel"}, "before starting"),
        ("PUT /actions", {"action_type": "FlushMetrics"}, "before starting"),
        ("PATCH /vm", {"state": "Paused"}, "before starting"),
        ("PATCH /drives/a", {"drive_id": "a"}, "before starting"),
        ("PATCH /network-interfaces/a", {"iface_id": "a"}, "before starting"),
        ("GET /balloon/statistics", None, "before starting"),
        ("PUT /snapshot/create", SNAPSHOT, "before starting"),
        # Unsupported.
        ("GET /mmds", None, "MMDS"),
        ("PUT /mmds/config", {}, "MMDS"),
        ("PUT /cpu-config", {}, "CPU templates"),
        ("PUT /pmem/a", {}, "pmem"),
        ("PUT /hotplug/memory", {}, "hot-plugging"),
        ("PATCH /balloon/hinting/start", {}, "hinting"),
        ("PUT /machine-config", MACHINE | {"cpu_template": "T2"}, "CPU templates"),
        ("PUT /machine-config", MACHINE | {"huge_pages": "2M"}, "huge pages"),
        ("PUT /machine-config", MACHINE | {"smt": True}, "multithreading"),
        ("PATCH /machine-config", {"track_dirty_pages": True}, "diff snapshots"),
        ("PUT /drives/a", {"drive_id": "a", "socket": "s"}, "vhost-user"),
        ("PUT /snapshot/create", SNAPSHOT | {"snapshot_type": "Diff"}, "diff snapshots"),
        ("PUT /snapshot/load", SNAPSHOT | {"mem_backend": {"backend_type": "Uffd"}}, "Uffd"),
    ],
)
def test_a_bad_call_gets_a_fault_that_names_it_and_changes_nothing(untouched, call, body, words):
    before = untouched.get("/vm/config")
    untouched.refuses(*call.split(), body, words)
    assert untouched.get("/vm/config") == before


def test_a_patch_keeps_what_it_leaves_out_and_a_null_is_left_out(front):
    front.put("/machine-config", **MACHINE, smt=False, cpu_template="None", huge_pages=None)
    front.patch("/machine-config", vcpu_count=3, mem_size_mib=None)
    assert front.get("/machine-config").items() >= (MACHINE | {"vcpu_count": 3}).items()
    front.put("/balloon", **BALLOON)
    front.patch("/balloon", amount_mib=200)
    assert front.get("/balloon").items() >= (BALLOON | {"amount_mib": 200}).items()
    front.refuses("PATCH", "/machine-config", {"mem_size_mib": 199}, "does not fit")


def test_the_one_root_drive_comes_first_and_a_drive_keeps_its_place(front):
    for name in "abca":
        front.put(f"/drives/{name}", **DRIVE | {"drive_id": name, "is_root_device": name == "c"})
    front.refuses("PUT", "/drives/a", DRIVE | {"is_root_device": True}, "c is the root")
    assert [drive["drive_id"] for drive in front.get("/vm/config")["drives"]] == list("cab")


def test_callers_take_turns_up_to_sixteen_devices(front):
    def add(number):
        return front.request("PUT", f"/drives/{number}", DRIVE | {"drive_id": str(number)})[0]

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(add, range(20))) == [204] * 16 + [400] * 4
    front.refuses("PUT", "/entropy", {}, "at most 16")
    assert add(front.get("/vm/config")["drives"][0]["drive_id"]) == 204


def test_the_vsock_socket_follows_its_setting(front, folder):
    for path in ("first", "first", "second"):
        front.put("/vsock", guest_cid=3, uds_path=path)
        connect(folder / path).close()
    assert not (folder / "first").exists()


def test_a_snapshot_is_loaded_only_into_an_untouched_process(front):
    front.put("/logger", log_path="log")
    front.refuses("PUT", "/snapshot/load", SNAPSHOT, "not a snapshot")
    front.put("/entropy")
    front.refuses("PUT", "/snapshot/load", SNAPSHOT, "only before")


def test_a_start_that_fails_keeps_the_settings(front):
    front.put("/drives/a", **DRIVE | {"is_root_device": True})
    for args, words in (("x" * 2040, "with the root device"), ("", "mayfly-launcher")):
        front.put("/boot-source", kernel_image_path="disk", boot_args=args)
        before = front.get("/vm/config")
        front.refuses("PUT", "/actions", START, "cannot start the VM", words)
        assert front.get("/vm/config") == before and front.get("/")["state"] == "Not started"


def test_the_log_has_a_line_for_each_call_at_its_level(front, folder):
    front.put("/logger", log_path="log", level="warning", show_level=True)
    front.put("/entropy")
    front.refuses("PUT", "/entropy", {"\x1b[2J\nforged": 1}, "unknown field")
    (line,) = (folder / "log").read_text().splitlines()
    assert "[my-vm:main:ERROR] PUT /entropy failed" in line and "\x1b" not in line


def test_a_fifo_that_nobody_reads_holds_nothing_up(front):
    front.put("/logger", log_path="fifo")
    for _ in range(200):
        front.refuses("GET", "/" + "x" * 300, None, "no call")
    front.put("/metrics", metrics_path="fifo")
    front.refuses("PUT", "/metrics", {"metrics_path": "fifo"}, "already")


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGHUP, 156)]
)
def test_a_signal_ends_it_and_its_sockets_with_a_client_connected(front, folder, number, status):
    front.put("/vsock", guest_cid=3, uds_path="v")
    with connect(front.socket) as idle:
        idle.sendall(b"PUT /entropy HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        front.process.send_signal(number)
        assert front.process.wait(PATIENCE) == status
    assert sorted(os.listdir(folder)) == ["disk", "fifo"]


def test_it_neither_takes_nor_removes_another_fronts_socket(front, folder, lonely, run):
    refused = run("--api-sock", "api.sock")
    assert refused.returncode == 1 and "another program listens" in refused.stderr
    front.socket.unlink()
    with Front(folder, "--id", "next", program=lonely) as successor:
        front.process.terminate()
        front.process.wait(PATIENCE)
        assert successor.get("/")["id"] == "next"


def test_it_takes_the_flags_of_sdks_and_the_jailer(folder, lonely):
    flags = "--no-seccomp --start-time-us 1 --start-time-cpu-us 2 --parent-cpu-time-us 3 "
    flags += "--log-path log --level Debug --show-log-origin --http-api-max-payload-size=9"
    with Front(folder, *flags.split(), program=lonely) as front:
        front.put("/entropy")
        front.refuses("PUT", "/machine-config", MACHINE, "larger than 9")
    assert "PUT /entropy is done" in (folder / "log").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--nonsense", "unknown option --nonsense"),
        ("--api-sock", "takes a value"),
        ("--no-api", "needs --config-file"),
        ("--id a/b", "letters, digits and hyphens"),
        ("--metadata m.json", "MMDS"),
        ("--seccomp-filter f", "seccomp filter"),
        ("--enable-pci", "PCI"),
    ],
)
def test_a_bad_command_line_ends_with_153(run, options, words):
    done = run(*options.split())
    assert done.returncode == 153 and words in done.stderr


def test_the_help_fits_a_terminal(run):
    lines = run("--help").stdout.splitlines()
    assert any("--api-sock" in line for line in lines) and max(map(len, lines)) <= 80


CONFIG = """{
  "machine-config": {"vcpu_count": 1, "mem_size_mib": 128},
  "boot-source": {"kernel_image_path": "disk", "boot_args": "é \\"]} drives"},
  "drives": [
    {"drive_id": "a", "path_on_host": "disk", "is_root_device": true},
    {"drive_id": "b", "is_root_device": false,
     "path_on_host": "./disk",
     "rate_limiter": {"ops": {"size": 1,
                              "refill_time": 5}}}
  ],
  "pmem": [], "cpu-config": null,
  "mmds-config": null
}
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("", "", "cannot start the VM"),
        ("128}", "128,}", "line 2, column"),
        ('"refill_time": 5', '"refill_time": -5', 'line 9: "drives": "rate_limiter": "ops"'),
        ('"path_on_host": "./disk"', '"path": "./disk"', "line 7"),
        ('"drive_id": "b", ', "", 'line 6: "drives": "drive_id" is missing'),
        ("./disk", "./none", "line 6: cannot open the drive ./none"),
        ('"kernel_image_path": "disk"', '"kernel_image_path": "none"', "line 3: cannot open"),
        ('"mmds-config": null', '"mmds-config": {"version": "V2"}', 'line 12: "mmds-config"'),
        ('"pmem"', '"pmen"', 'line 11: unknown field "pmen"'),
    ],
)
def test_a_config_file_may_have_a_bom_and_crlf_and_a_fault_has_its_line(
    run, folder, old, new, words
):
    text = CONFIG.replace(old, new).replace("\n", "\r\n")
    (folder / "vm.json").write_bytes(text.encode("utf-8-sig"))
    done = run("--api-sock", "api.sock", "--config-file", "vm.json")
    assert done.returncode == 1 and words in done.stderr
    assert not (folder / "api.sock").exists()


def test_a_config_file_in_utf16_or_without_end_is_named(run, folder):
    (folder / "vm.json").write_text(CONFIG, encoding="utf-16")
    assert "save it as UTF-8" in run("--no-api", "--config-file", "vm.json").stderr
    assert "/dev/zero" in run("--no-api", "--config-file", "/dev/zero").stderr


def test_the_whole_config_is_a_config_file(front, run, folder):
    front.put("/boot-source", kernel_image_path="disk")
    front.put("/drives/a", **DRIVE, rate_limiter={"ops": {"size": 1, "refill_time": 2}})
    front.put("/balloon", **BALLOON)
    (folder / "vm.json").write_text(json.dumps(front.get("/vm/config")))
    assert "cannot start the VM" in run("--no-api", "--config-file", "vm.json").stderr
