"""setup/packages.sh, on a mock host. Its PATH holds no real package manager and no real sudo."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SETUP = HERE.parents[1] / "setup"
MOCK = HERE / "setup/mock.sh"
REAL_TOOLS = "bash cat comm cut dirname env grep realpath sed sort tail timeout touch tr true"
MOCK_TOOLS = "apt-get dpkg-query id sudo uname"


class MockHost:
    """Starts as an ordinary user's Debian, with hardware KVM and every package."""

    def __init__(self, root):
        self.root = root
        shutil.copytree(SETUP, root / "setup")
        for tool in REAL_TOOLS.split():
            self.link(f"bin/{tool}", shutil.which(tool))
        for tool in MOCK_TOOLS.split():
            self.link(f"bin/{tool}", MOCK)
        self.link("rootfs/build.sh", MOCK)
        self.write("build.sh.fails")
        self.write("etc/os-release", "ID=debian")
        self.write("proc/cpuinfo", "flags\t\t: fpu vmx sse2")
        self.write("dev/kvm")
        self.write("uname.says", "Linux x86_64")
        self.write("id.says", "1000")
        self.write("calls")
        self.lack()

    def new_path(self, name):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        return path

    def link(self, name, target):
        self.new_path(name).symlink_to(target)

    def write(self, name, text=""):
        self.new_path(name).write_text(text + "\n")

    def remove(self, name):
        (self.root / name).unlink()

    def lack(self, *packages):
        self.write("missing", "\n".join(packages))

    def set_up(self, mode):
        root = str(self.root)
        with subprocess.Popen(
            [self.root / "setup/packages.sh", mode],
            env={"PATH": f"{root}/bin", "HOME": root, "MOCK": root, "MAYFLY_HOST_ROOT": root},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as script:
            output = script.communicate(timeout=30)[0]
        with suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)  # what keeps sudo alive
        return script.returncode, output

    def calls(self, program):
        lines = (self.root / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(program)]

    def installed(self):
        lists = [call.partition("--no-install-recommends")[2] for call in self.calls("apt-get")]
        return " ".join(lists).split()


@pytest.fixture
def host(tmp_path):
    return MockHost(tmp_path)


@pytest.mark.parametrize("mode", ["run", "test", "lint"])
def test_a_complete_host_hears_nothing(host, mode):
    assert host.set_up(mode) == (0, "")
    assert host.calls("apt-get") == host.calls("sudo") == []


@pytest.mark.parametrize(
    ("name", "version", "works"),
    [
        ("debian", 11, False),
        ("debian", 12, True),
        ("ubuntu", 22.04, False),
        ("ubuntu", 24.04, True),
    ],
)
def test_a_release_that_is_too_old_is_told_so_at_once(host, name, version, works):
    host.write("etc/os-release", f'VERSION_ID="{version}"\nID={name}')
    status, output = host.set_up("run")
    assert (status == 0, "too old" not in output) == (works, works)


@pytest.mark.parametrize("release", ["ID=debian", "ID=ubuntu", 'ID=pop\nID_LIKE="ubuntu debian"'])
def test_only_what_is_missing_is_installed_after_one_prompt(host, release):
    host.write("etc/os-release", release)
    host.lack("flex", "liburing-dev")
    status, output = host.set_up("run")
    assert status == 0
    assert "installing flex liburing-dev" in output
    assert host.installed() == ["flex", "liburing-dev"]
    assert len(host.calls("password prompt")) == 1


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("run", "libfdt-dev mmdebstrap"),
        ("test", "libcmocka-dev libfdt-dev mmdebstrap qemu-system-x86"),
        ("lint", "libcmocka-dev libfdt-dev shellcheck"),
    ],
)
def test_each_mode_installs_its_own_packages(host, mode, expected):
    host.lack("libfdt-dev", "mmdebstrap", "qemu-system-x86", "libcmocka-dev", "shellcheck")
    assert host.set_up(mode)[0] == 0
    assert host.installed() == expected.split()


@pytest.mark.parametrize(
    ("name", "mode", "has_driver", "expected"),
    [
        ("debian", "test", False, "chromium chromium-driver"),
        ("ubuntu", "test", False, "chromium-chromedriver"),
        ("ubuntu", "test", True, ""),
        ("debian", "lint", False, ""),
    ],
)
def test_the_browser_has_the_releases_own_name(host, name, mode, has_driver, expected):
    host.write("etc/os-release", f"ID={name}")
    host.lack("chromium", "chromium-driver", "chromium-chromedriver")
    if has_driver:
        host.link("bin/chromedriver", MOCK)
    assert host.set_up(mode)[0] == 0
    assert host.installed() == expected.split()


@pytest.mark.parametrize(
    ("flags", "has_device", "emulated"),
    [("vmx", True, False), ("svm", True, False), ("svm", False, True), ("svm_lock", True, True)],
)
def test_qemu_comes_only_without_hardware_kvm(host, flags, has_device, emulated):
    host.write("proc/cpuinfo", f"flags\t\t: fpu {flags} sse2")
    if not has_device:
        host.remove("dev/kvm")
    host.lack("qemu-system-x86")
    assert host.set_up("--needs-emulation") == (0 if emulated else 1, "")
    assert host.set_up("run")[0] == 0
    assert host.installed() == (["qemu-system-x86"] if emulated else [])


def test_root_needs_no_sudo(host):
    host.write("id.says", "0")
    host.remove("bin/sudo")
    host.lack("bc")
    assert host.set_up("run")[0] == 0
    assert host.installed() == ["bc"]


@pytest.mark.parametrize(("mode", "prompts"), [("run", 1), ("lint", 0)])
def test_sudo_is_asked_for_ahead_of_an_image_build_that_needs_it(host, mode, prompts):
    host.remove("build.sh.fails")
    assert host.set_up(mode)[0] == 0
    assert len(host.calls("password prompt")) == prompts
    assert host.calls("apt-get") == []


@pytest.mark.parametrize("sudo", ["absent", "refusing"])
def test_a_user_without_sudo_learns_what_to_ask_of_root(host, sudo):
    if sudo == "absent":
        host.remove("bin/sudo")
    else:
        host.write("sudo.fails")
    host.lack("bc")
    status, output = host.set_up("run")
    assert status == 1
    assert "as root, run: apt-get install bc" in output


def test_a_failed_installation_fails_the_set_up(host):
    host.write("apt-get.fails")
    host.lack("bc")
    status, output = host.set_up("run")
    assert status == 1
    assert "could not install bc" in output


@pytest.mark.parametrize("platform", ["Linux aarch64", "Darwin x86_64"])
def test_another_platform_learns_why_it_cannot_work(host, platform):
    host.write("uname.says", platform)
    status, output = host.set_up("run")
    assert status == 1
    assert f"needs Linux on x86-64, and this is {platform}" in output


def test_another_distribution_learns_what_to_install_and_then_goes_on(host):
    host.write("etc/os-release", "ID=fedora")
    listed = (SETUP / "packages.list").read_text()
    programs = set(re.findall(r"^(?:build|checks|lint) +\S+ +([\w-]+)$", listed, re.MULTILINE))
    for tool in programs - {"shellcheck"} | {"python3"}:
        host.link(f"bin/{tool}", MOCK)
    status, output = host.set_up("lint")
    assert status == 1
    assert output.splitlines()[1:] == ["    shellcheck (Debian's shellcheck)"]

    host.link("bin/shellcheck", MOCK)
    assert host.set_up("lint") == (0, "")
    assert host.calls("apt-get") == host.calls("sudo") == []


def test_an_unknown_mode_is_refused(host):
    status, output = host.set_up("everything")
    assert status == 1
    assert "usage" in output
