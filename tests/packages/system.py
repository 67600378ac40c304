"""A machine with systemd as its PID 1, on an emulated host, for the package to be installed on."""

import shlex
import shutil
import subprocess
from pathlib import Path

from debs import DEBS, built_deb
from host import Host, wait_until

USERS = {"member": 1001, "stranger": 1002}


def installed_dependencies():
    """An entry for dpkg's database that stands for the libraries in /usr."""
    depends = subprocess.check_output(["dpkg-deb", "--field", built_deb(), "Depends"], text=True)
    provides = depends.strip().replace(">=", "=")
    fields = ["Package: system", "Status: install ok installed", "Version: 1", "Architecture: all"]
    fields += ["Maintainer: none", "Description: what /usr has", f"Provides: {provides}"]
    return "\n".join(fields) + "\n"


class System:
    def __init__(self, folder, world):
        shutil.copy(Path(__file__).parent / "inside/boot.sh", DEBS)
        self.host = Host(folder, emulated=True, world=world)
        self.host.sh("echo 0 >/proc/sys/kernel/randomize_va_space")  # see inside/quicken.sh
        parent = self.host.sh(f"{DEBS}/boot.sh {DEBS} >/state/boot.log 2>&1 & echo $!").strip()

        def has_booted():
            assert self.host.is_alive(parent), self.host.sh("cat /state/boot.log")
            self.pid = "".join(self.host.errand("read", f"/proc/{parent}/task/*/children")).strip()
            return "/run/systemd/journal/stdout" in "".join(
                self.host.errand("read", "/proc/net/unix")
            )

        wait_until(has_booted)
        self.write("/var/lib/dpkg/status", installed_dependencies())
        self.sh("cd /var/lib/dpkg/info; : >system.list; echo force-unsafe-io >/root/.dpkg.cfg")
        for name, uid in USERS.items():
            self.sh(f"""echo {name}:x:{uid}:{uid}::/home/{name}:/bin/sh >>/etc/passwd
                echo {name}:x:{uid}: >>/etc/group
                install -d -o {name} /home/{name}""")

    def try_sh(self, command, user="root"):
        """Returns the status, stdout and stderr. The user has just logged in."""
        home = "/root" if user == "root" else f"/home/{user}"
        words = ["nsenter", "--target", self.pid, "--all"]
        words += ["setpriv", "--reuid", user, "--regid", user, "--init-groups"] * (user != "root")
        words += ["env", "-C", home, f"HOME={home}", "sh", "-ec", command]
        return self.host.try_sh(shlex.join(words))

    def sh(self, command, user="root"):
        status, stdout, stderr = self.try_sh(command, user)
        assert status == 0, f"{command}: {stdout}{stderr}\n{self.journal()}"
        return stdout

    def write(self, path, text):
        self.sh(f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(text)} >{path}")

    def journal(self):
        return self.try_sh("journalctl --no-pager --lines 12 --output cat")[1]

    def daemon_pid(self):
        return int(self.sh("systemctl show --value --property MainPID mayfly"))

    def close(self):
        self.host.close()
