"""mayfly-emulated-host on its own: a small server stands in for the daemon."""

import os
import resource
import select
import selectors
import shutil
import signal
import socket
import stat
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from world import A6, OWN, OWN6, A

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("MAYFLY_BUILD", HERE.parents[1] / "build")).resolve()
RELAY = BUILD / "bin/mayfly-emulated-host"
SERVER = HERE / "relay/server.py"
PATIENCE = 60
MIB = 1 << 20
REMOTE_MAX = 768
SECRET = os.urandom(150_000).hex().encode()  # More than one message holds.


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def run(home, *args, program=RELAY, **options):
    command = [program, "--home", home, *args]
    return subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False, **options)


def read_to_end(client):
    return b"".join(iter(lambda: client.recv(MIB), b""))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Host:
    """A relay with the server inside."""

    def __init__(self, home, port, world):
        self.home = home
        self.socket = home / "test.sock"
        options = ["--home", home, "--memory", "1G", "--share", SERVER.parent]
        options += ["--forward", f"{self.socket}=/run/test.sock"]
        self.port = port or free_port()
        options += ["--forward", f"tcp:127.0.0.1:{self.port}=/run/test.sock"]
        (home / "secret").write_bytes(SECRET)
        options += ["--file", f"{home}/secret=/run/secret", "--file", "/dev/null=/run/empty"]
        program = ["/usr/bin/python3", "-IS", SERVER, "/run/test.sock"]
        relay = [*world.enter, RELAY, "--net"] if world else [RELAY]
        self.relay = subprocess.Popen([*relay, *options, "--", *program], stderr=subprocess.PIPE)

    def is_listening(self):
        assert self.relay.poll() is None, self.relay.stderr.read()
        with suppress(FileNotFoundError, ConnectionRefusedError), self.connect("echo"):
            return True
        return False

    @contextmanager
    def connect(self, request, tcp=False):
        with socket.socket(socket.AF_INET if tcp else socket.AF_UNIX) as client:
            client.connect(("127.0.0.1", self.port) if tcp else str(self.socket))
            client.settimeout(PATIENCE)
            client.sendall(f"{request}\n".encode())
            yield client

    def ask(self, request, tcp=False):
        with self.connect(request, tcp) as client:
            return read_to_end(client)

    def shell(self, command):
        return self.ask(f"shell {command}").decode().strip()

    def open_qemu(self):
        """A pidfd, which cannot come to mean another process."""
        pid = self.relay.pid
        return os.pidfd_open(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()))

    def signal_qemu(self, number):
        qemu = self.open_qemu()
        signal.pidfd_send_signal(qemu, number)
        os.close(qemu)

    def outcome(self):
        errors = self.relay.communicate(timeout=PATIENCE)[1]
        return self.relay.returncode, errors.decode()


@contextmanager
def booted(home, port=None, world=None):
    host = Host(home, port, world)
    with host.relay:
        try:
            wait_until(host.is_listening)
            yield host
        finally:
            host.relay.kill()


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with booted(tmp_path_factory.mktemp("relay")) as shared:
        yield shared


@pytest.fixture
def doomed(tmp_path):
    with booted(tmp_path) as own:
        yield own


@pytest.fixture(scope="module")
def connected(tmp_path_factory, lasting_world):
    with booted(tmp_path_factory.mktemp("connected"), world=lasting_world) as shared:
        yield shared


both_ways_in = pytest.mark.parametrize("tcp", [False, True], ids=["unix", "tcp"])


def test_kvm_is_there(host):
    assert host.ask("kvm_version") == b"12"


def test_kvm_is_loaded_once_the_tscs_rate_is_settled(host):
    before, loaded, after = host.shell("dmesg").partition("kvm_amd: ")
    assert loaded and "clocksource: tsc: mask" in before and "Refined TSC" not in after


def test_the_system_is_complete_but_has_no_network(host):
    assert host.shell("id -un") == "root"
    assert host.shell("ls /sys/class/net; cat /sys/class/net/lo/flags").split() == ["lo", "0x9"]
    assert "memory" in host.shell("cat /sys/fs/cgroup/cgroup.controllers")
    assert int(host.shell("ulimit -n")) >= 65536


def test_a_jail_can_change_its_root(host):
    jail = "mount -t tmpfs jail /mnt && cd /mnt && pivot_root . . && echo jailed"
    assert host.shell(f"unshare --map-root-user --mount sh -c '{jail}'") == "jailed"


def test_shares_are_read_only_and_nothing_else_is_seen(host):
    assert "Read-only" in host.shell(f"touch {SERVER.parent}/new")
    assert host.shell(f"ls {HERE}") == "relay"


def test_a_file_arrives_in_memory_for_root_alone(host):
    assert host.ask("shell cat /run/secret /run/empty") == SECRET
    assert host.shell("stat -c '%a %U' /run/secret; stat -fc %T /run/secret") == "600 root\ntmpfs"


def test_a_wrong_clock_is_put_right(host):
    host.ask("set_clock 1000000000")
    wait_until(lambda: abs(float(host.shell("date +%s.%N")) - time.time()) < 1)


def test_freed_blocks_return_to_the_real_disk(host):
    def used():
        return (host.home / "state.ext4").stat().st_blocks * 512

    host.shell("dd if=/dev/zero of=/state/big bs=1M count=32 conv=fsync")
    full = used()
    host.shell("rm /state/big; sync")
    wait_until(lambda: used() < full - 24 * MIB)


def test_the_socket_is_for_its_owner_alone(host):
    assert stat.S_IMODE(host.socket.stat().st_mode) == 0o600


def test_a_home_serves_one_relay(host):
    second = run(host.home, "--", "true")
    assert second.returncode == 125
    assert b"already serves" in second.stderr


@both_ways_in
def test_bytes_survive_both_ways_at_once(host, tcp):
    data = os.urandom(16 * MIB)
    with host.connect("echo", tcp) as client, ThreadPoolExecutor() as pool:
        reply = pool.submit(read_to_end, client)
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        assert reply.result() == data


@both_ways_in
def test_a_reply_can_follow_a_half_close(host, tcp):
    with host.connect("count", tcp) as client:
        client.sendall(bytes(MIB))
        client.shutdown(socket.SHUT_WR)
        assert int(read_to_end(client)) == MIB


def test_a_slow_client_holds_up_nobody_else(host):
    with host.connect(f"zeros {8 * MIB}") as slow:
        slow.recv(1, socket.MSG_PEEK)
        assert len(host.ask(f"zeros {8 * MIB}")) == 8 * MIB
        assert len(read_to_end(slow)) == 8 * MIB


def test_a_hang_up_overtakes_data_that_is_stuck(host):
    with host.connect("never_read") as client:
        assert client.recv(1) == b"."
        # More than the server's socket holds, and less than the whole way there does.
        client.sendall(bytes(MIB // 2))
    assert host.ask("await_hang_up") == b"hung up"


def test_a_tcp_close_reaches_the_server(host):
    with host.connect("never_read", tcp=True) as client:
        assert client.recv(1) == b"."
    assert host.ask("await_hang_up") == b"hung up"


def test_a_tcp_reset_overtakes_data_that_is_stuck(host):
    with host.connect("never_read", tcp=True) as client:
        assert client.recv(1) == b"."
        client.sendall(bytes(MIB // 2))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert host.ask("await_hang_up") == b"hung up"


def test_a_tcp_client_that_goes_on_sending_is_not_left_stuck(host):
    for _ in range(10):
        with host.connect("zeros 1", tcp=True) as client, pytest.raises(ConnectionError):
            while True:
                client.sendall(bytes(MIB))


def test_tcp_clients_leave_room_for_the_unix_socket(doomed):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with ExitStack() as stack:
        clients = [stack.enter_context(doomed.connect("echo", tcp=True)) for _ in range(1100)]
        for client in clients:
            client.sendall(b".")
        assert all(client.recv(1) for client in clients[:REMOTE_MAX])
        assert doomed.ask("kvm_version") == b"12"

        next_in_line = clients[REMOTE_MAX]
        with selectors.PollSelector() as selector:
            selector.register(next_in_line, selectors.EVENT_READ)
            assert not selector.select(0)
        clients[0].close()
        assert next_in_line.recv(1) == b"."


def test_a_port_in_use_is_reported_before_the_boot(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run(tmp_path, "--forward", f"tcp:{port}=/run/test.sock", "true")
    assert result.returncode == 125
    assert f"cannot listen on 127.0.0.1:{port}: Address already in use" in result.stderr.decode()
    assert not (tmp_path / "state.ext4").exists()


def test_a_burst_of_clients_outlasts_a_short_backlog(host):
    with ExitStack() as stack:
        clients = [stack.enter_context(host.connect("echo")) for _ in range(900)]
        for number, client in enumerate(clients):
            client.sendall(b"%d" % number)
            client.shutdown(socket.SHUT_WR)
        assert [int(read_to_end(client)) for client in clients] == list(range(900))


def test_state_outlives_a_killed_relay_and_qemu_does_not(doomed):
    doomed.ask("shell echo kept > /state/note; sync", tcp=True)
    qemu = doomed.open_qemu()
    doomed.relay.kill()
    doomed.relay.wait()

    script = "cat /state/note; echo unsynced > /state/note; echo complaint > /dev/stderr; exit 7"
    second = run(doomed.home, "--", "sh", "-c", script)
    assert (second.returncode, second.stdout, second.stderr) == (7, b"kept\n", b"complaint\n")
    assert select.select([qemu], [], [], 0)[0]
    os.close(qemu)

    # The first one's connection is still in TIME_WAIT.
    with booted(doomed.home, doomed.port) as third:
        assert third.shell("cat /state/note") == "unsynced"
        third.relay.terminate()
        assert third.outcome() == (42, "")
        assert not third.socket.exists()


def test_replies_are_delivered_after_the_program_has_ended(doomed):
    size = 2 * MIB
    with doomed.connect(f"last_words {size}") as client:
        wait_until(lambda: not doomed.socket.exists())
        assert len(read_to_end(client)) == size
    assert doomed.outcome() == (0, "")


def test_a_missing_program_is_127(tmp_path):
    result = run(tmp_path, "--", "/no/such/program")
    assert result.returncode == 127
    assert b"/no/such/program" in result.stderr


def test_a_panic_is_reported_with_the_console(doomed):
    assert doomed.shell("echo c > /proc/sysrq-trigger") == ""
    status, errors = doomed.outcome()
    assert status == 125
    assert "Kernel panic" in errors
    assert "the emulated host failed" in errors
    assert not doomed.socket.exists()


def test_the_death_of_qemu_is_reported(doomed):
    doomed.signal_qemu(signal.SIGKILL)
    status, errors = doomed.outcome()
    assert status == 125
    assert "SIGKILL" in errors


def test_a_freeze_is_reported_and_closes_the_clients(doomed):
    doomed.signal_qemu(signal.SIGSTOP)
    assert doomed.ask("kvm_version") == b""
    status, errors = doomed.outcome()
    assert status == 125
    assert "froze" in errors


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ([], "expected --home DIR and a program"),
        (["--colour", "true"], "unknown option --colour"),
        (["--memory"], "--memory needs a value"),
        (["--memory", "1M", "true"], "at least"),
        (["--memory", "plenty", "true"], "--memory"),
        (["--forward", "only.sock", "true"], "OUT=IN"),
        (["--forward", "tcp:0=/run/a", "true"], "a port from 1 to 65535"),
        (["--forward", "tcp:::1:80=/run/a", "true"], '"::1" is not an address'),
        (["--file", "missing=/run/a", "true"], "missing: No such file"),
        (["--file", "/dev/zero=/run/a", "true"], "--file /dev/zero=/run/a: "),
        (["--file", "/dev/null=a", "true"], "OUT=IN"),
        (["--share", "missing", "true"], "cannot share missing"),
        (["--share", ".", "true"], "your whole home"),
    ],
)
def test_a_wrong_command_line_is_explained(tmp_path, args, complaint):
    result = run(tmp_path, *args, cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert result.returncode == 125
    assert complaint in result.stderr.decode()


def test_missing_qemu_comes_with_the_fix(tmp_path):
    result = run(tmp_path, "true", env={"PATH": str(tmp_path)})
    assert result.returncode == 125
    assert b"apt-get install qemu-system-x86" in result.stderr


def test_missing_assets_come_with_the_fix(tmp_path):
    (tmp_path / "bin").mkdir()
    result = run(tmp_path, "true", program=shutil.copy(RELAY, tmp_path / "bin"))
    assert result.returncode == 125
    assert b"make emulated-host" in result.stderr


def test_with_a_network_it_resolves_and_connects_as_the_outer_machine_does(connected, world):
    fetched = connected.shell("curl --silent http://a.test/ http://six.test/")
    assert fetched.splitlines() == [f"a.test at {A}", f"six.test at {A6}"]
    assert [request["peer"] for request in world.seen("http")] == [OWN, OWN6]
    assert connected.shell("curl --silent http://10.0.2.2/") == "10.0.2.2 at 127.0.0.1"
    assert connected.shell("stat --format %a /dev/net/tun") == "666"


def test_the_network_opens_no_port_outside(connected, world):
    listeners = world.run("ss", "--listening", "--tcp", "--processes").stdout
    assert "mayfly-emulated" in listeners and "qemu" not in listeners


@pytest.mark.parametrize("address", ["198.51.100.3", "2001:db8:1::3"])
def test_the_outer_machines_addresses_are_known_as_they_change(connected, world, address):
    def known():
        return set(connected.shell("cat /run/outer-addresses").split())

    assert {OWN, OWN6} <= known() and A not in known()
    alone = f"{address}/{128 if ':' in address else 32} dev wire"
    world.ip(f"address add {alone}")
    wait_until(lambda: address in known())
    world.ip(f"address delete {alone}")
    wait_until(lambda: address not in known())
