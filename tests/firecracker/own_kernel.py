"""Checks (see scenario.py) of one boot of Mayfly's kernel with guest.c, and of its snapshot."""

import json
import os
import signal
import socket
import subprocess
import termios
import threading
from pathlib import Path

from front import BUILD, PATIENCE, Front, connect, read_line, wait_until

KERNEL = BUILD / "share/mayfly/vmlinux"
BOOT = {"initrd_path": f"{BUILD}/firecracker/initrd", "boot_args": "console=ttyS0 reboot=k quiet"}
SNAPSHOT = {"snapshot_path": "snapshot", "mem_file_path": "memory"}
MAC = "06:00:0a:09:00:02"
HOST_MAC = "06:00:0a:09:00:01"  # which a restored guest remembers
GUEST_ECHO = ("10.9.0.2", 7)
TWO_A_YEAR = {"ops": {"size": 2, "refill_time": 365 * 86400_000}}
CGROUP = Path("/proc/self/cgroup").read_text()
NO_LIMIT = {"ops": {"size": 0, "refill_time": 0}}


def make_disk(name, text, size=1 << 20):
    Path(name).write_bytes(text.encode().ljust(size, b"\0"))


def make_tap(name):
    Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
    lines = [f"tuntap add {name} mode tap", f"address add 10.9.0.1/24 dev {name}"]
    lines += [
        f"link set {name} address {HOST_MAC} up",
        f"neighbour add 10.9.0.2 lladdr {MAC} dev {name}",
    ]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)


def call_guest(port, door="v.sock", early=b""):
    sock = connect(door)
    sock.sendall(b"CONNECT %d\n%s" % (port, early))
    word, number = read_line(sock).split()
    assert word == "OK" and number.isdigit()
    return sock


def ask(command, door="v.sock"):
    with call_guest(52, door, f"{command}\n".encode()) as sock:
        return read_line(sock).strip()


def udp():
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.settimeout(PATIENCE)
    sock.connect(GUEST_ECHO)
    return sock


def echoes_udp(message):
    with udp() as sock:
        sock.send(message)
        return sock.recv(65536) == message


def metrics(vm):
    """What has happened since the last call."""
    os.truncate("metrics", 0)
    vm.put("/actions", action_type="FlushMetrics")
    return json.loads(Path("metrics").read_text().splitlines()[-1])


def is_raw(vm):
    return not termios.tcgetattr(vm.terminal)[3] & termios.ICANON


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def configure(vm):
    make_disk("root", "the root")
    make_disk("data", "the data")
    make_tap("tap0")
    vm.put("/metrics", metrics_path="metrics")
    vm.put("/machine-config", vcpu_count=2, mem_size_mib=128)
    data = {"path_on_host": "data", "is_root_device": False, "cache_type": "Writeback"}
    vm.put("/drives/data", drive_id="data", **data)
    root = {"path_on_host": "root", "is_root_device": True, "is_read_only": True}
    vm.put("/drives/root", drive_id="root", **root)
    vm.put("/network-interfaces/n", iface_id="n", host_dev_name="tap0", guest_mac=MAC, mtu=1400)
    vm.put("/vsock", guest_cid=7, uds_path="v.sock")
    vm.put("/entropy")
    vm.put("/balloon", amount_mib=0, deflate_on_oom=True, stats_polling_interval_s=1)


def check_a_wrong_or_cut_kernel_is_named_and_loses_no_setting(shared):
    vm = shared.vm = shared.keep(Front(shared.folder, "--no-seccomp"))
    configure(vm)
    make_disk("text", "no kernel")
    with KERNEL.open("rb") as kernel:
        Path("cut").write_bytes(kernel.read(100_000))
    program = f"{BUILD}/firecracker/init"
    for name, word in (("text", "vmlinux"), ("cut", "cut"), (program, "ordinary program")):
        vm.put("/boot-source", kernel_image_path=name, **BOOT)
        before = vm.get("/vm/config")
        vm.refuses("PUT", "/actions", {"action_type": "InstanceStart"}, "kernel", word)
        assert vm.get("/")["state"] == "Not started" and vm.get("/vm/config") == before
        assert not vm.children() and not is_raw(vm)


def check_it_boots_as_it_was_described(shared):
    vm = shared.vm
    vm.put("/boot-source", kernel_image_path=str(KERNEL), **BOOT)
    vm.type("read /proc/sys/kernel/ostype\n")
    vm.put("/actions", action_type="InstanceStart")
    vm.shows("the guest is ready")
    assert vm.get("/")["state"] == "Running"
    assert ask("read /proc/cmdline").startswith(BOOT["boot_args"] + " root=/dev/vda ro")
    assert ask("read /sys/devices/system/cpu/online") == "0-1"


def check_the_vmm_is_jailed_whatever_the_flags_say(shared):
    assert "Seccomp:\t2" in Path(f"/proc/{shared.vm.vmm()}/status").read_text()


def check_the_vmm_stays_in_its_callers_cgroup_and_nobody_is_moved(shared):
    for pid in ("self", shared.vm.process.pid, *shared.vm.children()):
        assert Path(f"/proc/{pid}/cgroup").read_text() == CGROUP
    assert "cgroup" not in shared.vm.output


def check_input_from_before_the_boot_arrives_whole(shared):
    shared.vm.shows("the guest is ready\nLinux\n")


def check_the_console_carries_keys_in_and_text_out(shared):
    assert is_raw(shared.vm)
    shared.vm.type("write /note typed \x03 here\rread /note\r")
    shared.vm.shows("written\ntyped \x03 here\n")


def check_what_belongs_before_the_start_is_refused(shared):
    for path, body in {
        "/actions": {"action_type": "InstanceStart"},
        "/machine-config": {"vcpu_count": 1, "mem_size_mib": 128},
        "/boot-source": {"kernel_image_path": "cut"},
        "/drives/x": {"drive_id": "x", "path_on_host": "data", "is_root_device": False},
        "/entropy": {},
        "/logger": {},
        "/snapshot/load": SNAPSHOT,
    }.items():
        shared.vm.refuses("PUT", path, body, "after starting")
    shared.vm.refuses("PUT", "/snapshot/create", SNAPSHOT, "paused")


def check_drives_are_read_and_written_unless_read_only(shared):
    assert [ask("read /dev/vda"), ask("read /dev/vdb")] == ["the root", "the data"]
    assert ask("write /dev/vdb changed") == "written"
    assert Path("data").read_bytes().startswith(b"changed\0")
    assert ask("write /dev/vda changed") != "written"
    assert Path("root").read_bytes().startswith(b"the root\0")
    assert ask("read /sys/block/vdb/queue/write_cache") == "write back"
    assert ask("read /sys/block/vdb/serial") == "data"


def check_a_drive_takes_another_file(shared):
    vm = shared.vm
    vm.refuses("PATCH", "/drives/data", {"drive_id": "data", "path_on_host": "none"}, "none")
    vm.refuses("PATCH", "/drives/none", {"drive_id": "none"}, "no drive called none")
    make_disk("larger", "the larger", 2 << 20)
    vm.patch("/drives/data", drive_id="data", path_on_host="larger")
    wait_until(lambda: ask("read /sys/block/vdb/size") == "4096")
    assert ask("read /dev/vdb") == "the larger"
    assert vm.get("/vm/config")["drives"][1]["path_on_host"] == "larger"


def check_a_drive_is_held_to_its_limit_until_that_is_lifted(shared):
    vm = shared.vm
    vm.patch("/drives/data", drive_id="data", rate_limiter=TWO_A_YEAR)
    metrics(vm)
    with call_guest(52, early=b"read /dev/vdb\n" * 8) as sock:
        assert read_line(sock) == "the larger\n"
        assert all(ask("read /dev/vda") == "the root" for _ in range(4))
        assert 1 <= metrics(vm)["block_data"]["read_count"] <= 3
        vm.patch("/drives/data", drive_id="data", rate_limiter=NO_LIMIT)
        assert [read_line(sock) for _ in range(7)] == ["the larger\n"] * 7


def check_the_tap_carries_packets_both_ways(shared):
    assert ask("read /sys/class/net/eth0/address") == MAC
    assert ask("read /sys/class/net/eth0/mtu") == "1400"
    assert echoes_udp(b"hello") and echoes_udp(os.urandom(1300))


def check_an_interface_is_held_to_its_limit_until_that_is_lifted(shared):
    vm = shared.vm
    vm.patch("/network-interfaces/n", iface_id="n", rx_rate_limiter=TWO_A_YEAR)
    metrics(vm)
    with udp() as sock:
        for number in range(8):
            sock.send(b"%d" % number)
        assert sock.recv(9) == b"0" and ask("read /dev/vda") == "the root"
        assert metrics(vm)["net_n"]["rx_packets_count"] <= 3
        vm.patch("/network-interfaces/n", iface_id="n", rx_rate_limiter=NO_LIMIT)
        assert b"".join(sock.recv(9) for _ in range(7)) == b"1234567"


def check_vsock_carries_a_stream_whole(shared):
    sent = os.urandom(1 << 20)
    with call_guest(7) as sock, sock.makefile("rb") as echo:
        threading.Thread(target=sock.sendall, args=[sent]).start()
        assert echo.read(len(sent)) == sent


def check_a_bad_handshake_is_hung_up_on_and_a_slow_one_holds_nobody_up(shared):
    with connect("v.sock") as slow:
        slow.sendall(b"conn")
        for line in (b"CONNECT 9\n", b"CONNECT 4294967348\n", b"HELLO 52\n", b"\n", b"C" * 32):
            with connect("v.sock") as sock:
                sock.sendall(line)
                assert sock.recv(1) == b"", line
        slow.sendall(b"ect 52\r\n")
        assert read_line(slow).startswith("OK ")


def check_the_guest_reaches_the_socket_named_after_the_port(shared):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(PATIENCE)
        listener.bind("v.sock_1234")
        listener.listen()
        with call_guest(52, early=b"dial 1234 ping\n") as asker, listener.accept()[0] as guest:
            assert guest.recv(9) == b"ping"
            guest.sendall(b"pong")
            assert read_line(asker) == "pong\n"
    assert ask("dial 1235 ping") == "Connection reset by peer"


def check_entropy_comes_from_the_device(shared):
    assert ask("read /sys/class/misc/hw_random/rng_current").startswith("virtio_rng")
    assert int(ask("number /dev/hwrng"), 16) != int(ask("number /dev/hwrng"), 16)


def check_the_balloon_grows_and_tells_of_the_guests_memory(shared):
    vm = shared.vm
    vm.refuses("PATCH", "/balloon", {"amount_mib": 129}, "does not fit")
    vm.refuses("PATCH", "/balloon/statistics", {"stats_polling_interval_s": 0}, "on or off")
    vm.patch("/balloon", amount_mib=4)
    vm.patch("/balloon/statistics", stats_polling_interval_s=2)
    wait_until(lambda: vm.get("/balloon/statistics")["actual_mib"] == 4)
    assert (
        64 << 20 < wait_until(lambda: vm.get("/balloon/statistics").get("total_memory")) < 128 << 20
    )
    assert vm.get("/balloon")["amount_mib"] == 4


def check_a_paused_guest_answers_once_it_is_resumed(shared):
    vm = shared.vm
    with call_guest(52) as sock:
        for _ in range(2):
            vm.patch("/vm", state="Paused")
        assert vm.get("/")["state"] == "Paused"
        sock.sendall(b"write /dev/vdb after the pause\n")
        vm.put("/snapshot/create", snapshot_path="older", mem_file_path="older-memory")
        assert Path("larger").read_bytes().startswith(b"the larger\0")
        vm.patch("/vm", state="Resumed")
        assert read_line(sock) == "written\n"


def check_a_snapshot_follows_a_link_to_a_file(shared):
    vm = shared.vm
    os.mkdir("elsewhere")
    os.symlink("elsewhere/state", "link")
    files = {"snapshot_path": "link", "mem_file_path": "elsewhere/memory"}
    vm.patch("/vm", state="Paused")
    vm.refuses("PUT", "/snapshot/create", files, "cannot follow the link")
    Path("elsewhere/state").touch()
    vm.put("/snapshot/create", **files)
    vm.patch("/vm", state="Resumed")
    assert Path("link").is_symlink() and Path("elsewhere/state").stat().st_size > 0


def check_a_snapshot_that_fails_loses_nothing(shared):
    vm = shared.vm
    assert ask("write /note in the snapshot") == "written"
    vm.patch("/vm", state="Paused")
    vm.put("/snapshot/create", **SNAPSHOT)
    files = {name: os.stat(name).st_ino for name in os.listdir()}
    for path, word in (
        ("no/such", "No such"),
        (".", "regular"),
        ("root", "drive"),
        ("./memory", "both"),
    ):
        vm.refuses("PUT", "/snapshot/create", SNAPSHOT | {"snapshot_path": path}, word)
    assert {name: os.stat(name).st_ino for name in os.listdir()} == files
    vm.patch("/vm", state="Resumed")
    assert ask("write /note too late") == "written"


def check_sigterm_leaves_nothing_and_gives_the_terminal_back(shared):
    vm = shared.vm
    vm.put("/actions", action_type="SendCtrlAltDel")
    children = vm.children()
    vm.process.terminate()
    assert vm.process.wait(PATIENCE) == -signal.SIGTERM
    assert len(children) == 2 and all(map(is_gone, children))
    assert not is_raw(vm) and not vm.socket.exists() and not Path("v.sock").exists()


def check_a_load_that_fails_can_be_tried_again(shared):
    vm = shared.vm = shared.keep(Front(shared.folder))
    damaged = bytearray(Path("snapshot").read_bytes())
    damaged[-9] ^= 1
    Path("damaged").write_bytes(damaged)
    for change, word in (
        ({"snapshot_path": "damaged"}, "damaged"),
        ({"mem_file_path": "older-memory"}, "another snapshot's"),
        ({"network_overrides": [{"iface_id": "x", "host_dev_name": "tap0"}]}, "called x"),
    ):
        vm.refuses("PUT", "/snapshot/load", SNAPSHOT | change, word)
    assert vm.get("/")["state"] == "Not started" and not Path("v.sock").exists()


def check_a_snapshot_goes_on_with_another_tap_and_socket(shared):
    vm = shared.vm
    subprocess.run(["ip", "link", "delete", "tap0"], check=True)
    make_tap("tap1")
    vm.put(
        "/snapshot/load",
        snapshot_path="snapshot",
        mem_backend={"backend_type": "File", "backend_path": "memory"},
        network_overrides=[{"iface_id": "n", "host_dev_name": "tap1"}],
        vsock_override={"uds_path": "other.sock"},
        resume_vm=True,
    )
    assert vm.get("/")["state"] == "Running" and vm.get("/machine-config")["vcpu_count"] == 2
    assert ask("read /note", "other.sock") == "in the snapshot"
    assert ask("read /dev/vdb", "other.sock") == "after the pause"
    assert echoes_udp(b"again")


def check_a_loaded_vm_can_be_saved_over_its_own_files(shared):
    vm = shared.vm
    assert ask("write /note saved twice", "other.sock") == "written"
    vm.patch("/vm", state="Paused")
    vm.put("/snapshot/create", **SNAPSHOT)
    vm.patch("/vm", state="Resumed")
    assert ask("read /note", "other.sock") == "saved twice"


def check_a_front_that_is_killed_leaves_no_vmm(shared):
    children = shared.vm.children()
    shared.vm.process.kill()
    assert len(children) == 2
    wait_until(lambda: all(map(is_gone, children)))


def check_a_guest_that_reboots_ends_the_front_with_0(shared):
    shared.vm.process.wait(PATIENCE)
    vm = shared.vm = shared.keep(Front(shared.folder))
    vm.put("/snapshot/load", **SNAPSHOT)
    assert vm.get("/")["state"] == "Paused"
    vm.patch("/vm", state="Resumed")
    vm.type("read /note\r")
    vm.shows("saved twice\n")
    vm.type("reboot\r\r")
    assert vm.process.wait(PATIENCE) == 0 and not is_raw(vm)


def check_sigterm_does_not_wait_for_a_request_that_is_stuck(shared):
    vm = shared.vm = shared.keep(Front(shared.folder))
    vm.put("/snapshot/load", **SNAPSHOT)
    os.kill(vm.vmm(), signal.SIGSTOP)
    body = json.dumps(SNAPSHOT).encode()
    with connect(vm.socket) as sock:
        sock.sendall(b"PUT /snapshot/create HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body))
        sock.sendall(body)
        wait_until(lambda: list(Path().glob(".mayfly-*")))
        vm.process.send_signal(signal.SIGCHLD)  # which, like the metrics' tick, needs the lock
        status = Path(f"/proc/{vm.process.pid}/status")
        wait_until(lambda: f"ShdPnd:\t{0:016}" in status.read_text())
        vm.process.terminate()
        assert vm.process.wait(PATIENCE) == -signal.SIGTERM
    assert not list(Path().glob(".mayfly-*"))


def check_a_vmm_that_is_killed_ends_the_front_with_1(shared):
    vm = shared.vm = shared.keep(Front(shared.folder))
    vm.put("/snapshot/load", **SNAPSHOT)
    os.kill(vm.vmm(), signal.SIGKILL)
    assert vm.process.wait(PATIENCE) == 1
    wait_until(lambda: "its VMM was killed" in vm.output)
