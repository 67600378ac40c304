"""The machine that a test's daemon runs on: this one if its KVM works, or else an emulated one."""

import json
import os
import shlex
import signal
import socket
import subprocess
import time
import zlib
from contextlib import suppress
from pathlib import Path

from client import Client

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("MAYFLY_BUILD", HERE.parents[1] / "build")).resolve()
PATIENCE = 300

# Each size costs a snapshot, so tests that need less than the usual one share this.
SMALL = {"memory_mib": 128, "disk_mib": 64}


def wait_until(condition, patience=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def kvm_works():
    probe = subprocess.run([BUILD / "bin/mayfly-vmm", "--probe"], capture_output=True, check=False)
    return probe.returncode == 0


class Host:
    """Serves one daemon at a time. Its home, and so its snapshots, outlast each of them.

    `dir`, `home` and whatever `sh` names are paths on that machine; `socket` is one on this.
    It lives in the `world`, if it is given one. An emulated host has no network otherwise.
    It can read the folders in `shares`, and `folder` leads to each of the `sockets` in its `dir`.
    """

    def __init__(self, folder, emulated=False, world=None, shares=(), sockets=()):
        self.folder = folder
        self.world = world
        self.emulated = emulated or not kvm_works()
        self.socket = folder / "api.sock"
        self.remote_socket = folder / "remote.sock"
        self.errands = folder / "errands.sock"
        self.dir = Path("/state") if self.emulated else folder
        self.home = self.dir / "home"
        self.bin = Path(os.environ.get("MAYFLY_DAEMON_BUILD", BUILD)).resolve() / "bin"
        self.is_sanitized = self.bin != BUILD / "bin"
        self.pid = None
        self.command = None

        command = ["/usr/bin/python3", "-IS", HERE / "inside/errands.py", self.dir / "errands.sock"]
        if self.emulated:
            relay = [BUILD / "bin/mayfly-emulated-host", "--home", folder, "--memory", "3G"]
            for share in (HERE / "inside", BUILD, *shares):
                relay += ["--share", share]
            relay += ["--net"] * bool(world)
            for name in (self.socket.name, self.remote_socket.name, self.errands.name, *sockets):
                relay += ["--forward", f"{folder / name}={self.dir / name}"]
            command = [*relay, "--", *command]
        self.process = subprocess.Popen([*(world.enter if world else []), *command])
        wait_until(lambda: self.errands.exists() or self.process.poll() is not None)
        self.usual_options = []
        if world:
            self.ca = self.put("ca.pem", world.ca.read_text())
            self.usual_options = self.network_options({})

    def quicken(self, warm_above_mib=400):
        """Call it before the first daemon. Benchmarks must not. See inside/quicken.sh."""
        if self.emulated:
            self.sh(f"sh {HERE}/inside/quicken.sh {BUILD}/share/mayfly/warm-up.sh {warm_above_mib}")

    def errand(self, name, argument):
        with socket.socket(socket.AF_UNIX) as errand:
            errand.settimeout(PATIENCE)
            errand.connect(str(self.errands))
            errand.sendall(json.dumps([name, argument]).encode())
            errand.shutdown(socket.SHUT_WR)
            return json.load(errand.makefile("rb"))

    def try_sh(self, command):
        """Returns the status, stdout and stderr."""
        return self.errand("shell", command)

    def sh(self, command):
        status, stdout, stderr = self.try_sh(command)
        assert status == 0, f"{command}: {stderr}"
        return stdout

    def put(self, name, text):
        """Writes a small file, and returns its path."""
        self.sh(f"printf %s {shlex.quote(text)} >{self.dir / name}")
        return self.dir / name

    def is_alive(self, pid):
        """Its first thread may be dead while others still hold its files."""
        threads = self.errand("read", f"/proc/{pid}/task/*/stat")
        return any(stat and stat.rpartition(") ")[2][0] != "Z" for stat in threads)

    def log(self):
        return "".join(self.errand("read", f"{self.dir}/daemon.log"))

    def vmms(self):
        """The daemon's VMMs, pool included."""
        fields = [stat.split() for stat in self.errand("read", "/proc/[0-9]*/stat") if stat]
        return {int(f[0]) for f in fields if f[3] == str(self.pid) and "launcher" not in f[1]}

    def daemon(self, *options, wrapper="", fresh=False):
        """A client of a daemon with these options, which is started unless it is there already."""
        command = [self.bin / "mayflyd", "--home", self.home, "--socket", self.dir / "api.sock"]
        command += ["--max-memory", "8G", *["--emulated"] * self.emulated]
        command += [*self.usual_options * ("--network" not in options), *options]
        wrapper += " setarch --addr-no-randomize" * self.is_sanitized
        command = f"{wrapper} {shlex.join(map(str, command))}"
        client = Client(self.socket, BUILD / "bin/mayfly")
        if fresh or command != self.command or not self.is_alive(self.pid):
            self.stop_daemon()
            self.command = command
            self.pid = int(self.sh(f"{command} >{self.dir}/daemon.log 2>&1 </dev/null & echo $!"))
            wait_until(lambda: self.answers(client))
        return client

    def network_options(self, changes):
        policy = self.world.policy | {"ca_certificates": str(self.ca)} | changes
        text = json.dumps({key: value for key, value in policy.items() if value is not None})
        return ["--network", self.put(f"network-{zlib.crc32(text.encode()):x}.json", text)]

    def online(self, *options, **changes):
        """As `daemon`, with these changes to the world's policy. None takes a key out."""
        return self.daemon(*self.network_options(changes), *options)

    def answers(self, client):
        assert self.is_alive(self.pid), self.log()
        with suppress(OSError):
            return client.request("GET", "/v1/status")
        return False

    def stop_daemon(self):
        """The second signal cancels whatever a failed test left running."""
        if self.pid is not None:
            pid, self.pid, self.command = self.pid, None, None
            self.try_sh(f"kill -TERM {pid}; kill -HUP {pid}")
            wait_until(lambda: not self.is_alive(pid))
            log = self.log()
            assert "Sanitizer" not in log and "runtime error" not in log, log

    def kill_daemon(self):
        self.sh(f"kill -KILL {self.pid}")
        wait_until(lambda: not self.is_alive(self.pid))

    def cut_power(self):
        """Of an emulated host: what its kernel has not written out is lost."""
        (qemu,) = (
            Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        )
        os.kill(int(qemu), signal.SIGKILL)
        self.process.wait(PATIENCE)

    def small_daemon(self, size, *options):
        """A daemon whose home is a disk of that size, and that home as `sh` sees it."""
        home = self.dir / "small"
        prepare = f"mount -t tmpfs -o size={size} none {home}; "
        prepare += f'ln -s {self.home}/snapshots {home}; exec "$@"'
        as_root = "" if self.sh("id -u") == "0\n" else "--map-root-user"
        self.sh(f"mkdir -p {home}")
        wrapper = f"unshare --mount {as_root} sh -ec {shlex.quote(prepare)} -"
        client = self.daemon("--home", home, "--pool", "0", *options, wrapper=wrapper, fresh=True)
        return client, f"/proc/{self.pid}/root{home}"

    def close(self):
        try:
            self.stop_daemon()
        finally:
            self.process.terminate()
            self.process.wait(PATIENCE)
