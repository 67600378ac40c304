"""Checks (see scenario.py) with what others have made: Firecracker's Go SDK and Debian's kernel."""

import json
import os
import signal
import subprocess
from pathlib import Path

from front import BUILD, PATIENCE, PROGRAM, Front

FILES = BUILD / "firecracker"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_the_go_sdk_boots_pauses_snapshots_and_restores(shared):
    os.symlink(PROGRAM, "firecracker")
    patient = {
        "PATH": str(shared.folder),
        "FIRECRACKER_GO_SDK_INIT_TIMEOUT_SECONDS": str(PATIENCE),
        "FIRECRACKER_GO_SDK_REQUEST_TIMEOUT_MILLISECONDS": str(PATIENCE * 1000),
    }
    command = [FILES / "sdk", BUILD / "share/mayfly/vmlinux", FILES / "initrd", shared.folder]
    output = run(*command, env=patient, stdin=subprocess.DEVNULL)
    assert [line.partition("step: ")[2] for line in output.splitlines() if "step: " in line] == [
        "booted, Running written",
        "saved, Paused",
        "resumed, Running written",
        "stopped, true",
        "loaded, Paused",
        "restored, Running kept in memory",
        "ended, <nil>",
    ], output
    assert "PUT /snapshot/create is done" in Path("log").read_text()


def check_debians_kernel_boots_and_what_it_synced_outlives_the_vmm(shared):
    debian = FILES / "debian"
    run("cp", debian / "root.ext4", ".")
    root = {"path_on_host": "root.ext4", "is_root_device": True, "cache_type": "Writeback"}
    config = {
        "boot-source": {
            "kernel_image_path": str(debian / "vmlinuz"),
            "initrd_path": str(debian / "initrd"),
            "boot_args": "console=ttyS0 reboot=k panic=1 quiet cryptomgr.notests",
        },
        "drives": [{"drive_id": "root"} | root],
        "machine-config": {"vcpu_count": 1, "mem_size_mib": 256},
    }
    Path("vm.json").write_text(json.dumps(config))
    vm = shared.vm = shared.keep(Front(shared.folder, "--no-api", "--config-file", "vm.json"))
    vm.shows("synced on ")
    os.kill(vm.vmm(), signal.SIGKILL)
    assert vm.process.wait(PATIENCE) == 1

    assert "needs_recovery" in run("dumpe2fs", "-h", "root.ext4")
    run("e2fsck", "-E", "journal_only", "-p", "root.ext4")
    version, *numbers = run("debugfs", "-R", "cat /synced", "root.ext4").split()
    assert version.endswith("-cloud-amd64")
    assert numbers == [str(number) for number in range(1, 20001)]
