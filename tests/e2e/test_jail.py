"""The VMM's jail, from inside and from outside.

These always use the emulated host, where they are root and may rearrange cgroups and devices.
"""

import json
import os
import secrets
import time

import host as hosts
import pytest
from host import BUILD, HERE, wait_until

INSIDE = HERE / "inside"
WARDEN = BUILD / "jail/warden"
VMS = "/sys/fs/cgroup/mayfly-vms"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
NAMESPACES = ("mnt", "pid", "ipc", "net", "uts", "cgroup")
MIB = 1 << 20


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jail")


@pytest.fixture(scope="module")
def host(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hosts, "kvm_works", lambda: False)
        patch.delenv("MAYFLY_DAEMON_BUILD", raising=False)
        host = hosts.Host(folder)
    host.quicken(warm_above_mib=512)
    host.sh("chmod a+rw /dev/kvm; chmod a+rwx /state")
    yield host
    host.close()


@pytest.fixture
def daemon(host):
    return host.daemon("--pool", "0", "--require-jail")


def attempt(host, thread, names, wrapper=""):
    """Has an inmate make each attempt. Returns the outcomes, the inmates' cgroups and the log."""
    status, stdout, log = host.try_sh(f"{wrapper} {WARDEN} {thread} {' '.join(names)}")
    assert status == 0, log
    rows = [line.split() for line in stdout.splitlines()]
    return {row[0]: row[1] for row in rows}, [row[2].removeprefix("0::") for row in rows], log


def describe(host, pids):
    command = f"python3 -IS {INSIDE}/describe_process.py {' '.join(map(str, pids))}"
    return json.loads(host.sh(command))


def live_vmms(host, count):
    """Waits for those of earlier runs to be gone."""
    return wait_until(lambda: len(vmms := host.vmms()) == count and sorted(vmms))


def uid_of(host, pid):
    return int(host.sh(f"grep ^Uid: /proc/{pid}/status").split()[1])


def vm_cgroups(host, tree=VMS):
    return host.sh(f"find {tree} -mindepth 1 -type d").split()


def missing(daemon):
    jail = daemon.get("/v1/status")["jail"]
    assert jail["complete"] == (not jail["missing"])
    return {gap["feature"]: gap["reason"] for gap in jail["missing"]}


# From inside.


@pytest.mark.parametrize("thread", ["device", "vcpu"])
def test_a_forbidden_call_kills_the_vmm_and_is_logged(host, thread):
    forbidden = ["open_file", "make_socket", "start_program", "start_process"]
    forbidden += ["map_code", "map_file", "protect_code", "other_ioctl", "other_signal"]
    forbidden += ["other_advice", "other_abi", "ring_make_another", "ring_change_files"]
    outcomes, _, log = attempt(host, thread, ["nothing", *forbidden])
    assert outcomes == {"nothing": "done"} | dict.fromkeys(forbidden, "violation")
    assert log.count("seccomp violation") == len(log.splitlines()) == len(forbidden)


def test_the_ring_does_nothing_but_read_and_write_its_disk(host):
    refused = ["ring_open_file", "ring_make_socket", "ring_write_elsewhere", "ring_anything_else"]
    outcomes, _, _ = attempt(host, "device", ["ring_write_disk", *refused])
    assert outcomes == {"ring_write_disk": "done"} | dict.fromkeys(refused, "EACCES")


@pytest.mark.parametrize("user", ["", NOBODY], ids=["root", "unprivileged"])
def test_without_its_filter_a_vmm_would_still_reach_nothing(host, user):
    expected = {
        "open_file": "ENOENT",
        "create_file": "EROFS",
        "start_program": "ENOENT",
        "reach_loopback": "ENETUNREACH",
        "mount_something": "EPERM",
        "ring_change_files": "EACCES",
        "find_physical_page": "ENODATA",
    } | ({} if user else {"become_root": "EPERM"})
    assert attempt(host, "none", expected, user)[0] == expected


def test_a_spared_vmm_keeps_its_cgroup_and_its_uid_until_it_dies(host):
    def spare_one():
        _, (cgroup,), _ = attempt(host, "device", ["nothing"], "SPARE=1")
        return int(host.sh(f"cat /sys/fs/cgroup{cgroup}/cgroup.procs"))

    host.stop_daemon()
    first, second = spare_one(), spare_one()
    uid = uid_of(host, first)
    assert host.is_alive(first) and uid_of(host, second) != uid
    assert len(vm_cgroups(host)) == 2

    host.sh(f"kill -KILL {first}")
    wait_until(lambda: not host.is_alive(first))
    third = spare_one()
    assert uid_of(host, third) == uid and len(vm_cgroups(host)) == 2

    host.sh(f"kill -KILL {second} {third}")
    wait_until(lambda: not host.is_alive(second) and not host.is_alive(third))
    attempt(host, "device", [])
    assert vm_cgroups(host) == []


# On other kinds of host.


def test_in_a_container_that_refuses_clone3_the_jail_is_whole(host):
    container = f"unshare --pid --fork --mount-proc {INSIDE}/in_cgroup.sh container 0"
    container += f" unshare --cgroup {INSIDE}/container_init.sh {BUILD}/jail/without-clone3"
    outcomes, cgroups, log = attempt(host, "none", ["open_file"], container)
    assert (outcomes, log) == ({"open_file": "ENOENT"}, "")
    assert cgroups[0].startswith("/mayfly-vms/vm-")
    assert vm_cgroups(host, "/sys/fs/cgroup/container/mayfly-vms") == []


def test_a_cgroup_that_others_share_is_left_alone(host):
    with_a_neighbour = f"{INSIDE}/in_cgroup.sh shared 0 timeout 100"
    _, cgroups, log = attempt(host, "device", ["nothing"], with_a_neighbour)
    assert "other processes share it" in log and "Delegate=yes" in log
    assert cgroups == ["/shared"]
    assert vm_cgroups(host, "/sys/fs/cgroup/shared") == []
    assert host.sh("cat /sys/fs/cgroup/shared/cgroup.subtree_control") == ""


def test_without_namespaces_the_rest_of_the_jail_still_stands(host):
    limited = "setpriv --bounding-set -sys_admin"
    outcomes, _, log = attempt(host, "device", ["open_file"], limited)
    assert outcomes == {"open_file": "violation"}
    lacking = [line.split('"')[1] for line in log.splitlines() if "lacks" in line]
    assert lacking == ["namespaces", "root"] and "CAP_SYS_ADMIN" in log


# From outside, with real VMs.


def test_each_vmm_is_confined_and_leaves_nothing(host, daemon):
    assert missing(daemon) == {}
    assert b"the whole jail" in daemon.cli("doctor").stdout
    with daemon.sleeper(), daemon.sleeper():
        pids = live_vmms(host, 2)
        outside, *vmms = describe(host, [host.pid, *pids])

    for kind in NAMESPACES:
        assert len({process["namespaces"][kind] for process in (outside, *vmms)}) == 3
    assert len({vmm["threads"][0]["Uid"] for vmm in vmms}) == 2
    assert len({vmm["cgroup"] for vmm in vmms}) == 2
    for vmm in vmms:
        assert vmm["root"] == []
        assert [mount.split()[3][:3] for mount in vmm["mounts"]] == ["ro,"]
        assert vmm["proc_owner"] == 0  # which is how the kernel shows "not dumpable"
        assert vmm["rlimits"]["Max core file size"] == "0"
        assert all(vmm["fds"][fd].startswith("pipe:") for fd in "012")
        shared = set(vmm["fds"].values()) & set(outside["fds"].values())
        shared = {os.path.basename(name) for name in shared if "anon_inode" not in name}
        assert shared == {"base.erofs", "memory", "scratch"}  # the stock ones
        assert not any("cgroup" in name or "uids" in name for name in vmm["fds"].values())

        assert len(vmm["threads"]) >= 2
        for thread in vmm["threads"]:
            (user,) = set(f"{thread['Uid']} {thread['Gid']} {thread['Groups']}".split())
            assert int(user) >= 1900000000
            assert {int(v, 16) for name, v in thread.items() if name.startswith("Cap")} == {0}
            assert (thread["NoNewPrivs"], thread["Seccomp"]) == ("1", "2")

        limits = vmm["limits"]
        assert 512 * MIB < int(limits.pop("memory.max")) < 768 * MIB
        assert limits == {
            "cpu.max": "125000 100000",
            "memory.swap.max": "0",
            "pids.max": "25",
        }
    wait_until(lambda: not host.vmms() and not vm_cgroups(host))


def holds_marker(path, marker):
    """Whether a sparse file does."""
    with open(path, "rb", buffering=0) as file:
        end = 0
        while True:
            try:
                start = os.lseek(file.fileno(), end, os.SEEK_DATA)
            except OSError:
                return False
            end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            if marker.encode() in os.pread(file.fileno(), end - start, start):
                return True


def test_what_a_task_wrote_to_its_disk_is_nowhere_on_the_host(host, daemon, folder):
    marker, decoy = secrets.token_hex(16), secrets.token_hex(16)
    code = f"yes {marker} | head -c 8M >secret; sync; echo synced; exec sleep 1000"
    with daemon.stream(language="bash", code=code) as run:
        run.until("synced")
        (pid,) = live_vmms(host, 1)
        scratch = host.sh(f"find /proc/{pid}/fd -lname '*.scratch (deleted)'").strip()
        blocks, block_bytes = map(int, host.sh(f"stat -Lc '%b %B' {scratch}").split())
        assert blocks * block_bytes >= 8 * MIB

        host.sh(f"echo {decoy} >/state/decoy; sync")
        places = f"{scratch} /state /run /tmp /dev/shm"
        search = f"grep -lF -e {marker} -e {decoy}"  # not in shares, which may be under /tmp
        found = host.sh(f"find -H {places} -xdev -type f -exec {search} {{}} +")
        assert found == "/state/decoy\n"
        assert holds_marker(folder / "state.ext4", decoy)
        assert not holds_marker(folder / "state.ext4", marker)


def test_a_frozen_vmm_and_its_cgroup_do_not_outlive_the_daemon(host, daemon):
    with daemon.sleeper():
        (pid,) = live_vmms(host, 1)
        host.sh(f"kill -STOP {pid}; kill -KILL {host.pid}")
        wait_until(lambda: not host.is_alive(pid) and not vm_cgroups(host))


def launcher_of(host):
    stat = host.try_sh(f"grep -l '(mayfly-launcher) . {host.pid} ' /proc/[0-9]*/stat")[1]
    return int(stat.split("/")[2])


def test_what_outlives_the_launcher_too_is_swept_by_the_next(host, daemon):
    with daemon.sleeper():
        (pid,) = live_vmms(host, 1)
        host.sh(f"kill -STOP {pid}; kill -KILL {launcher_of(host)} {host.pid}")
    wait_until(lambda: not host.is_alive(host.pid))
    host.sh(f"mkdir {VMS}/not-ours")
    assert host.is_alive(pid) and len(vm_cgroups(host)) == 2
    attempt(host, "device", [])
    assert not host.is_alive(pid) and vm_cgroups(host) == [f"{VMS}/not-ours"]
    host.sh(f"rmdir {VMS}/not-ours")


def test_a_uid_is_never_shared_even_across_launchers(host):
    daemon = host.daemon("--pool", "0", "--first-uid", "70000", "--uid-count", "2")
    with daemon.sleeper(), daemon.sleeper() as second:
        pids = live_vmms(host, 2)
        assert {uid_of(host, pid) for pid in pids} == {70000, 70001}

        another = f"{BUILD}/bin/mayflyd --home /tmp/other --socket /tmp/other.sock"
        status, _, log = host.try_sh(f"{another} --first-uid 70000 --uid-count 2")
        assert status == 125 and "all 2 uids" in log

        launcher = launcher_of(host)
        host.sh(f"kill -KILL {launcher}")
        second.__exit__()
        wait_until(lambda: not host.is_alive(launcher) and len(host.vmms()) == 1)
        with daemon.sleeper():
            assert {uid_of(host, pid) for pid in live_vmms(host, 2)} == {70000, 70001}
    host.stop_daemon()
    assert vm_cgroups(host) == []


@pytest.mark.parametrize(
    ("option", "value", "dd"),
    [("--disk-rate", "1M", "bs=256k count=12"), ("--disk-requests", "40", "bs=4k count=120")],
)
def test_three_seconds_worth_of_disk_work_takes_two_after_the_burst(
    host, daemon, option, value, dd
):
    daemon.output("true")  # builds the snapshot at full speed
    slow = host.daemon("--pool", "0", option, value)
    before = time.monotonic()
    slow.output(f"dd if=/dev/zero of=file oflag=direct {dd}")
    assert time.monotonic() - before >= 1.7


def unprivileged(host, daemon, *options, wrapper=""):
    daemon.output("true")  # builds the snapshot
    host.stop_daemon()
    host.sh(f"chown -R 65534 {host.home}")
    return host.daemon("--pool", "0", *options, wrapper=f"{wrapper} {NOBODY}")


def test_an_unprivileged_daemon_runs_tasks_and_says_what_is_missing(host, daemon):
    daemon = unprivileged(host, daemon)
    assert daemon.output("echo fine") == "fine\n"
    gaps = missing(daemon)
    assert gaps.keys() == {"uid", "cgroup", "swap"}
    assert "as root" in gaps["uid"] and "systemd-run --user" in gaps["cgroup"]
    doctor = daemon.cli("doctor").stdout.decode()
    assert all(host.log().count(reason) == 1 and reason in doctor for reason in gaps.values())


def test_an_unprivileged_daemon_uses_a_delegated_cgroup(host, daemon):
    daemon = unprivileged(host, daemon, wrapper=f"{INSIDE}/in_cgroup.sh delegated 65534")
    assert missing(daemon).keys() == {"uid"}
    with daemon.sleeper():
        (vmm,) = describe(host, live_vmms(host, 1))
    assert vmm["cgroup"].startswith("/sys/fs/cgroup/delegated/mayfly-vms/")
    assert (vmm["root"], vmm["limits"]["memory.swap.max"]) == ([], "0")
    assert {(int(t["CapBnd"], 16), t["Seccomp"]) for t in vmm["threads"]} == {(0, "2")}


def test_require_jail_refuses_to_start_with_anything_missing(host):
    daemon = f"{BUILD}/bin/mayflyd --home /tmp/strict --socket /tmp/strict.sock --require-jail"
    status, _, log = host.try_sh(f"{NOBODY} {daemon}")
    assert status == 125
    assert 'lacks "uid"' in log and "--require-jail" in log
