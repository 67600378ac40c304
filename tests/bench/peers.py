"""What Mayfly is compared with. Each method returns a job for the stopwatch, or why there is none.

The VM peers boot Mayfly's kernel, command line, image and agent. They have no jail, no encryption,
no daemon and no device that the work can do without. Their disks are copied off the clock.
"""

import json
import re
import shutil
import subprocess
from functools import cache, cached_property, wraps
from pathlib import Path

from host import BUILD
from stopwatch import program

ASSETS = BUILD / "share/mayfly"
VCPUS, MEMORY_MIB, DISK_MIB = 1, 512, 2048
AWAIT = {"await": True}
ENV = ["PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/tmp", "LANG=C.UTF-8"]

# From Firecracker's own test of boot times, and its guide to production hosts. QEMU gets them too.
LEAN_BOOT = "nomodule 8250.nr_uarts=0 i8042.noaux i8042.nomux i8042.nopnp i8042.dumbkbd"

# As in QEMU's docs/system/i386/microvm.rst. Debian's smaller build of it has no vsock.
MICROVM = [
    *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-enable-kvm"),
    *("-machine", "microvm,acpi=off,pit=off,pic=off,rtc=off,isa-serial=off,x-option-roms=off"),
    *("-cpu", "host", "-smp", str(VCPUS), "-m", f"{MEMORY_MIB}M"),
    *("-global", "virtio-mmio.force-legacy=false"),
    *("-drive", f"id=a,if=none,format=raw,readonly=on,file.locking=off,file={ASSETS}/base.erofs"),
    *("-drive", "id=b,if=none,format=raw,cache=unsafe,file=scratch"),
    *("-device", "virtio-blk-device,drive=a", "-device", "virtio-blk-device,drive=b"),
    *("-device", "vhost-vsock-device,guest-cid={cid}"),
]


def given_firecracker(method):
    @wraps(method)
    def checked(self, *args, **options):
        return method(self, *args, **options) if self.firecracker else "not given (FIRECRACKER)"

    return checked


def api(method, path, **body):
    return {"method": method, "path": path, "body": body}


class Peers:
    """Each is set up at first use. `shared` is a folder that the host sees at the same path."""

    def __init__(self, bench, shared, firecracker):
        self.bench, self.host = bench, bench.host
        self.shared = shared
        self.firecracker = firecracker
        self.dir = self.host.dir / "peers"
        self.host.sh(f"mkdir {self.dir}")
        for method in (self.local, self.root, self.firecracker_config, self.snapshot):
            setattr(self, method.__name__, cache(method))

    def bring(self, name, files):
        """Copies files to a folder on the host's own disk; an emulated host's shares are slow."""
        (self.shared / name).mkdir()
        for file in files:
            shutil.copy(file, self.shared / name)
        self.host.sh(f"cp -r --sparse=always {self.shared / name} {self.dir}; sync")
        return self.dir / name

    def local(self, path):
        """The command that starts a program, and its libraries, from there."""
        if not self.host.emulated:
            return [path]
        listing = subprocess.run(["ldd", path], capture_output=True, text=True, check=False).stdout
        libraries, name = re.findall(r"(/\S+) \(", listing), Path(path).name
        folder = self.bring(name, [path, *libraries])
        loader = [folder / "ld-linux-x86-64.so.2", "--library-path", folder]
        return [*loader * bool(libraries), folder / name]

    def root(self, image):
        """A stock image's files. Unpacking would take an emulated host minutes, so it mounts them.

        Either way the warm-up leaves all that is read in the page cache.
        """
        folder, file = self.dir / image, ASSETS / f"{image}.erofs"
        if self.host.emulated:
            self.host.sh(f"mkdir {folder} && mount -t erofs -o loop,ro {file} {folder}")
        else:
            self.host.sh(f"PATH=$PATH:/usr/sbin fsck.erofs --extract={folder} {file}")
        return folder

    def plain(self, image, argv, stdout):
        job = {"kind": "process", "argv": argv, "env": ENV, "stdout": stdout}
        return job | {"root": self.root(image)}

    def bubblewrap(self, image, argv, stdout):
        command = [*self.local(shutil.which("bwrap")), "--unshare-all", "--new-session"]
        command += ["--ro-bind", self.root(image), "/", "--proc", "/proc", "--dev", "/dev"]
        command += ["--tmpfs", "/tmp"]
        status, _, problem = self.host.try_sh(" ".join(map(str, [*command, "true"])))
        if status != 0:
            return problem.strip()
        return {"kind": "process", "argv": [*command, *argv], "env": ENV, "stdout": stdout}

    @cached_property
    def guest(self):
        """The folder with the kernel, the initramfs and an empty scratch disk."""
        files = [ASSETS / name for name in ("vmlinux", "initramfs.cpio", "scratch.ext4")]
        folder = self.bring("guest", files)
        self.host.sh(f"truncate --size={DISK_MIB}M {folder}/scratch.ext4")
        return folder

    @cached_property
    def command_line(self):
        """Whatever makes the kernel faster under Mayfly does so under its peers."""
        job = self.bench.own_vm(steps=[program(["cat", "/proc/cmdline"])]) | {"keep_answer": True}
        words = self.bench.time(job)["answer"].split()
        return " ".join([*(word for word in words if not word.startswith("console=")), LEAN_BOOT])

    def vm(self, argv, **fields):
        job = {"kind": "peer vm", "argv": argv, "folder": self.dir / "vm"}
        return job | {"scratch": self.guest / "scratch.ext4"} | fields

    @cached_property
    def qemu_command(self):
        firmware = self.bring("firmware", ["/usr/share/qemu/qboot.rom"])
        command = [*self.local(shutil.which("qemu-system-x86_64")), *MICROVM, "-L", firmware]
        command += ["-kernel", self.guest / "vmlinux", "-initrd", self.guest / "initramfs.cpio"]
        return [*command, "-append", self.command_line]

    def qemu_boot(self, *steps):
        if self.host.try_sh("test -w /dev/vhost-vsock")[0] != 0:
            return "this user cannot open /dev/vhost-vsock"
        return self.vm(self.qemu_command, vhost=True, steps=[AWAIT, *steps])

    def firecracker_config(self, huge_pages="None"):
        drive = {"is_root_device": False}
        image = {"drive_id": "a", "path_on_host": f"{ASSETS}/base.erofs", "is_read_only": True}
        scratch = {"drive_id": "b", "path_on_host": "scratch", "is_read_only": False}
        machine = {"vcpu_count": VCPUS, "mem_size_mib": MEMORY_MIB, "huge_pages": huge_pages}
        config = {
            "boot-source": {
                "kernel_image_path": f"{self.guest}/vmlinux",
                "initrd_path": f"{self.guest}/initramfs.cpio",
                "boot_args": self.command_line,
            },
            "machine-config": machine,
            "drives": [drive | image, drive | scratch],
            "vsock": {"guest_cid": 3, "uds_path": "vsock"},
        }
        return self.host.put(f"firecracker-{huge_pages}.json", json.dumps(config))

    def firecracker_vm(self, *options, **fields):
        return self.vm([*self.local(self.firecracker), "--level", "Error", *options], **fields)

    @given_firecracker
    def firecracker_boot(self, huge_pages="None", **fields):
        if huge_pages != "None" and not self.has_huge_pages():
            return f"the host has not {MEMORY_MIB // 2} free (sysctl vm.nr_hugepages)"
        options = ("--no-api", "--config-file", self.firecracker_config(huge_pages))
        return self.firecracker_vm(*options, **fields)

    def has_huge_pages(self):
        free = self.host.sh(
            "cat /sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages || echo 0"
        )
        return int(free) >= MEMORY_MIB // 2

    def snapshot(self, standby):
        """Firecracker's, after Mayfly's warm-up. Returns its folder.

        An emulated host would take minutes to write all of the memory. A diff of a booted VM leaves
        out only what was never touched, but it is whole only where there is no swap.
        """
        steps = [AWAIT, program(["bash", "-c", (ASSETS / "warm-up.sh").read_text()])]
        steps += [{"agent": {"op": "standby", "kind": standby}}] if standby else []
        kind = "Diff" if self.host.emulated else "Full"
        files = {"snapshot_path": "state", "mem_file_path": "memory"}
        steps += [AWAIT, api("PATCH", "/vm", state="Paused")]
        steps += [api("PUT", "/snapshot/create", snapshot_type=kind, **files)]
        options = ("--api-sock", "api", "--config-file", self.firecracker_config())
        folder = f"{self.dir}/{standby or 'warm'}"
        self.bench.time(self.firecracker_vm(*options, folder=folder, steps=steps))
        return Path(f"{folder}0")

    @given_firecracker
    def firecracker_restore(self, *steps, standby=None):
        """A `standby` is Mayfly's pre-started interpreter, which comes with its agent."""
        folder = self.snapshot(standby)
        load = api(
            "PUT",
            "/snapshot/load",
            snapshot_path=folder / "state",
            mem_backend={"backend_type": "File", "backend_path": folder / "memory"},
            resume_vm=True,
        )
        steps = [load, *steps]
        return self.firecracker_vm("--api-sock", "api", scratch=folder / "scratch", steps=steps)

    def versions(self):
        programs = [shutil.which("bwrap"), shutil.which("qemu-system-x86_64"), self.firecracker]
        return [
            subprocess.check_output([path, "--version"], text=True).splitlines()[0]
            for path in filter(None, programs)
        ]
