"""Runs a file of checks where KVM works, in a network namespace and a folder of their own.

The checks share their VMs, so they run in order in one process, and the tests look at the outcomes.
"""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

from front import BUILD

HERE = Path(__file__).resolve().parent


def checks_of(module):
    names = vars(importlib.import_module(module))
    return [name.removeprefix("check_") for name in names if name.startswith("check_")]


def outcomes_of(module, folder, emulated):
    """For each check, "" or what went wrong."""
    command = ["env", f"MAYFLY_BUILD={BUILD}", f"TMPDIR={'/state' if emulated else folder}"]
    command += [f"PATIENCE={os.environ['PATIENCE']}"] if "PATIENCE" in os.environ else []
    command += ["unshare", "--net", *["--map-root-user"] * (not emulated and os.getuid() != 0)]
    command += ["setarch", "--addr-no-randomize", "/usr/bin/python3", "-BS", __file__, module]
    if emulated:
        relay = [BUILD / "bin/mayfly-emulated-host", "--home", folder, "--memory", "2G"]
        command = [*relay, "--share", HERE, "--share", BUILD, "--", *command]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def run_here(module):
    outcomes = {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.chdir(folder)
        shared = SimpleNamespace(folder=Path(folder), keep=stack.enter_context, vm=None)
        for name in checks_of(module):
            try:
                getattr(sys.modules[module], f"check_{name}")(shared)
                outcomes[name] = ""
            except Exception:
                outcomes[name] = traceback.format_exc() + (shared.vm.output if shared.vm else "")
            print(name, outcomes[name][-3000:] or "is well", file=sys.stderr, flush=True)
    return outcomes


if __name__ == "__main__":
    print(json.dumps(run_here(sys.argv[1])))
