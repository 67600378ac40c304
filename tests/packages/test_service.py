"""The life of the package on one machine, under its own units. Each test goes on from the last."""

import json
import re
from contextlib import closing

import pytest
import readme
from debs import DEBS, make_light_deb
from host import wait_until
from system import System

ASSETS = "/usr/lib/mayfly/share/mayfly"
CONFIG = "/etc/mayfly/mayfly.conf"
EXAMPLE = "/usr/share/doc/mayfly/examples/sales"
GATE = "[Service]\nExecStartPre=sh -c 'until [ -e /run/gate ]; do sleep 0.1; done'\n"
POLICY_BY_MOUNT = "[Service]\nBindReadOnlyPaths=/root/network.json:/run/policy.json\n"
SCRIPTS = "/var/lib/dpkg/info/mayfly"
VMS = "/sys/fs/cgroup/mayfly.slice/mayfly-vms.service/mayfly-vms"


@pytest.fixture(scope="module")
def system(tmp_path_factory, world):
    make_light_deb("old", time=1_700_000_000)
    make_light_deb("new", time=1_750_000_000)
    with closing(System(tmp_path_factory.mktemp("system"), world)) as system:
        system.sh("mkdir build; ln -s /mnt/old.deb build/mayfly_old.deb")
        for command in readme.lines("Install", "sudo"):
            system.sh(f"USER=member; {command.removeprefix('sudo ')}")
        yield system


def status_of(system):
    curl = "curl -sS --unix-socket /run/mayfly/api.sock http://localhost/v1/status"
    return json.loads(system.sh(curl))


class Sandbox:
    """Has a process, whose word is only in its memory, and a file."""

    def __init__(self, system, options):
        self.system = system
        self.id = system.sh(f"mayfly create --timeout 1h {options}").strip()
        system.sh(f"mayfly exec -d {self.id} -- env WORD=remembered sleep 1d")
        self.sh("echo written >file")

    def sh(self, script):
        return self.system.sh(f"mayfly exec {self.id} -- sh -c '{script}'")

    def state(self):
        listing = json.loads(self.system.sh("mayfly ps --json"))["sandboxes"]
        return {sandbox["id"]: sandbox["state"] for sandbox in listing}.get(self.id)

    def check(self):
        script = 'cat file; grep -aoh "WORD=[a-z]\\+" /proc/[0-9]*/environ 2>/dev/null; true'
        assert self.sh(script).split()[:2] == ["written", "WORD=remembered"]


def lasting_vmms(system):
    """Their uids, each with the name of its process."""
    return system.sh("find /run/mayfly-uids -type l -printf '%f %l\\n' | sort")


@pytest.fixture(scope="module")
def running(system):
    return Sandbox(system, "--allow a.test")


@pytest.fixture(scope="module")
def paused(system):
    sandbox = Sandbox(system, "")
    system.sh(f"mayfly pause {sandbox.id}")
    return sandbox


def check_goes_on(running):
    running.check()
    assert running.sh("curl -sS http://a.test/").startswith("a.test at ")


def test_installing_starts_a_daemon_with_the_whole_jail(system):
    assert system.sh("systemctl is-enabled mayfly; systemctl is-active mayfly").split() == [
        "enabled",
        "active",
    ]
    assert status_of(system)["jail"]["complete"]


def test_a_member_of_the_group_runs_the_example(system):
    system.sh(f"mayfly run -f {EXAMPLE}/sales.csv -o results {EXAMPLE}/report.py", "member")
    assert "North,2112.00" in system.sh("cat results/summary.csv; test ! -e .local", "member")
    assert "Mayfly is ready" in system.sh("mayfly doctor", "member")


def test_a_member_gets_a_port_for_the_sdks_and_the_dashboard(system):
    script = """eval "$(mayfly env)"
        curl -fsS -H "X-API-Key: $E2B_API_KEY" "$E2B_API_URL/v2/sandboxes"
        link=$(mayfly dashboard)
        curl -fsS "${link%%#*}"
        mayfly env --close"""
    said = system.sh(script, "member")
    assert said.startswith("[]") and "<title>Mayfly" in said


def test_another_user_is_told_how_to_get_in(system):
    status, _, stderr = system.try_sh("mayfly run -- true", "stranger")
    assert status == 125 and "usermod -aG mayfly" in stderr and "MAYFLY_HOME" in stderr


def test_a_command_waits_through_a_restart_that_applies_the_config(system, world):
    system.write("/root/network.json", json.dumps({"resolvers": world.policy["resolvers"]}))
    system.write("/etc/systemd/system/mayfly.service.d/policy.conf", POLICY_BY_MOUNT)
    system.sh(f"""printf '%s\\n' 'network = /run/policy.json' 'open-socket = yes' \
        'pool = 0' >>{CONFIG}""")
    system.write("/etc/systemd/system/mayfly.service.d/gate.conf", GATE)
    system.sh("""systemctl daemon-reload; systemctl restart --no-block mayfly
        while [ -S /run/mayfly/api.sock ]; do sleep 0.1; done
        mayfly ps 2>said & until grep -qs waiting said; do kill -0 $!; sleep 0.1; done
        touch /run/gate; wait $!; test ! -e .local""")


def test_on_an_open_socket_another_user_needs_a_key(system):
    assert "API key is needed" in system.try_sh("mayfly ps", "stranger")[2]
    key = system.sh("mayfly key create --tenant default", "member").strip()
    assert system.sh(f"MAYFLY_API_KEY={key} mayfly run -- echo in", "stranger") == "in\n"


def test_a_vmm_has_a_uid_namespaces_and_limits_of_its_own(system, running):
    pid = system.sh(f"cat {VMS}/vm-*/cgroup.procs").strip()
    status = dict(re.findall(r"(\w+):\t(.*)", system.sh(f"cat /proc/{pid}/status")))
    assert int(status["Uid"].split()[0]) >= 1900000000 and int(status["CapBnd"], 16) == 0
    assert status["NSpid"].split()[-1] == "1" and system.sh(f"ls /proc/{pid}/root") == ""
    assert system.sh(f"cat {VMS}/vm-*/cpu.max {VMS}/vm-*/memory.swap.max") == "125000 100000\n0\n"


@pytest.mark.parametrize("how", ["restart", "kill --signal KILL"])
def test_sandboxes_outlast_the_daemon(system, running, paused, how):
    daemon, vmms = system.daemon_pid(), lasting_vmms(system)
    system.sh(f"systemctl {how} mayfly; while [ -e /proc/{daemon} ]; do sleep 0.1; done")
    wait_until(lambda: running.state() != "resuming")
    assert (running.state(), paused.state()) == ("running", "paused")
    assert system.daemon_pid() not in (0, daemon) and lasting_vmms(system) == vmms != ""
    check_goes_on(running)


def test_an_upgrade_restarts_nothing_while_the_config_is_wrong(system, running, paused):
    daemon = system.daemon_pid()
    line = int(system.sh(f"echo 'max-vm = 3' >>{CONFIG}; wc -l <{CONFIG}"))
    status, _, stderr = system.try_sh("dpkg --install /mnt/new.deb")
    assert status != 0 and f'{CONFIG}:{line}: unknown key "max-vm"' in stderr
    assert system.daemon_pid() == daemon
    running.check()


def test_the_old_daemon_does_not_start_the_new_gateway(system, running):
    system.sh(f"kill -KILL $(pgrep -P {system.daemon_pid()} -x mayfly-gateway)")
    wait_until(lambda: system.try_sh(f"mayfly exec {running.id} -- curl -fs a.test")[0] == 0)
    assert "(deleted)" in system.sh("readlink /proc/$(pgrep -nx mayfly-gateway)/exe")


def test_an_upgrade_restarts_nothing_while_the_config_names_a_file_that_the_unit_hides(system):
    daemon = system.daemon_pid()
    system.sh(f"head -c 32 /dev/urandom >/root/key; sed -i '$c master-key = /root/key' {CONFIG}")
    status, _, stderr = system.try_sh("dpkg --configure mayfly")
    assert status != 0 and "cannot open the master key /root/key" in stderr
    assert system.daemon_pid() == daemon


def test_sandboxes_outlast_an_upgrade(system, running, paused):
    daemon, vmms = system.daemon_pid(), lasting_vmms(system)
    (DEBS / "old.erofs").unlink()
    system.sh(f"sed -i '$d' {CONFIG}; dpkg --configure mayfly")
    assert system.daemon_pid() not in (0, daemon) and lasting_vmms(system) == vmms
    assert "(deleted)" in system.sh(f"readlink /proc/$(cat {VMS}/vm-*/cgroup.procs)/exe")
    check_goes_on(running)
    system.sh(f"mayfly resume {paused.id}")
    paused.check()
    system.sh(f"mayfly kill {paused.id}")


def test_new_vms_start_after_an_upgrade(system):
    assert system.sh("mayfly run -- echo new", "member") == "new\n"
    assert status_of(system)["jail"]["complete"]


def test_an_upgrade_that_is_given_up_undoes_its_drain_and_restarts_nothing(system, running):
    daemon = system.daemon_pid()
    system.sh("echo 0 >/usr/lib/mayfly/vmm-protocol")
    system.sh(f"{SCRIPTS}.preinst upgrade")
    assert running.state() == "paused" and status_of(system)["draining"]
    system.sh(f"{SCRIPTS}.postinst abort-upgrade")
    assert "draining" not in status_of(system) and system.daemon_pid() == daemon
    wait_until(lambda: running.state() == "running")


def test_a_drain_fails_while_sandboxes_run_without_a_daemon(system, running):
    system.sh("systemctl stop mayfly")
    status, _, stderr = system.try_sh("mayfly drain", "member")
    assert status == 125 and "systemctl start mayfly" in stderr


def test_an_upgrade_to_another_protocol_pauses_sandboxes_even_if_no_daemon_runs(system, running):
    system.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")
    _, _, stderr = system.try_sh("chmod +x /usr/sbin/policy-rc.d; dpkg --install /mnt/new.deb")
    assert "systemctl restart mayfly" in stderr and "the host is drained" in stderr
    assert "`mayfly drain` before any restart" in stderr
    assert running.state() == "paused"


def test_it_pauses_them_again_if_they_are_resumed_before_the_restart(system, running):
    daemon = system.daemon_pid()
    system.sh("rm /usr/sbin/policy-rc.d; mayfly drain --undo")
    wait_until(lambda: running.state() == "running")
    system.sh(f"DPKG_MAINTSCRIPT_PACKAGE=mayfly {SCRIPTS}.postinst configure 1")
    assert running.state() == "paused" and system.daemon_pid() != daemon
    system.sh(f"mayfly resume {running.id}")
    check_goes_on(running)


def test_the_package_does_not_undo_the_operators_drain_of_a_later_daemon(system, running):
    system.sh("/usr/lib/mayfly/empty-host; systemctl restart mayfly; mayfly drain")
    system.sh(f"{SCRIPTS}.postinst abort-upgrade")
    assert status_of(system)["draining"]
    system.sh(f"mayfly drain --undo; mayfly resume {running.id}")


def test_purging_pauses_sandboxes_and_keeps_the_data(system, running):
    system.sh(f"touch {ASSETS}/data.erofs")
    assert "/var/lib/mayfly stays" in system.sh("dpkg --purge mayfly")
    gone = "/usr/lib/mayfly /usr/bin/mayfly /etc/mayfly /etc/needrestart /run/mayfly"
    system.sh(f"for path in {gone}; do test ! -e $path; done")
    system.sh("test -s /var/lib/mayfly/mayfly.db; ! pgrep '^mayfly'")
    system.sh("dpkg --install /mnt/new.deb")
    assert running.state() == "paused"
    system.sh(f"mayfly resume {running.id}")
    running.check()
