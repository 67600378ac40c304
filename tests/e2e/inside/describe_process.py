"""Prints, as JSON, all that the kernel shows of how each given process is confined."""

import json
import os
import sys
from pathlib import Path

LIMITS = ("cpu.max", "memory.max", "memory.swap.max", "pids.max")


def fields(path):
    lines = (line.partition(":") for line in path.read_text().splitlines())
    return {name: value.strip() for name, _, value in lines}


def links(folder):
    return {link.name: os.readlink(link) for link in folder.iterdir()}


def describe(proc):
    cgroup = Path("/sys/fs/cgroup" + (proc / "cgroup").read_text().strip().removeprefix("0::"))
    limits = (proc / "limits").read_text().splitlines()[1:]
    return {
        "threads": [fields(thread / "status") for thread in (proc / "task").iterdir()],
        "namespaces": links(proc / "ns"),
        "fds": links(proc / "fd"),
        "root": os.listdir(proc / "root"),
        "mounts": (proc / "mounts").read_text().splitlines(),
        "proc_owner": (proc / "mem").stat().st_uid,
        "rlimits": {line[:26].strip(): line[26:].split()[1] for line in limits},
        "cgroup": str(cgroup),
        "limits": {n: (cgroup / n).read_text().strip() for n in LIMITS if (cgroup / n).exists()},
    }


print(json.dumps([describe(Path("/proc", pid)) for pid in sys.argv[1:]]))
