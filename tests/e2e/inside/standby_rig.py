"""Plays the agent's part towards a standby (guest-agent/standby/protocol.h), inside the image.

Usage: standby_rig.py FOLDER <pickled case >pickled (outcome on a standby, outcome without)
"""

import os
import pickle
import shutil
import signal
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HOME = Path("/home/user")
FAREWELL = 0x6D6179666C790000
USUAL = {"PATH": "/usr/bin", "HOME": str(HOME), "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
OPTIONS = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}


def lay_out(files):
    for entry in HOME.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    for name, content in files.items():
        (HOME / name).parent.mkdir(parents=True, exist_ok=True)
        (HOME / name).write_bytes(content)


def open_input(case):
    if case["is_piped"]:
        theirs, ours = os.pipe()
        os.write(ours, case["stdin"].encode())
        os.close(ours)
        return theirs
    if not case["stdin"]:
        return os.open(os.devnull, os.O_RDWR)
    Path("/tmp/input").write_text(case["stdin"])
    return os.open("/tmp/input", os.O_RDONLY)


def await_status(process, farewell_at):
    status = os.waitpid(process.pid, os.WUNTRACED)[1]
    if not os.WIFSTOPPED(status):
        return os.waitstatus_to_exitcode(status)
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        (word,) = struct.unpack("Q", os.pread(memory.fileno(), 8, farewell_at))
    os.kill(process.pid, signal.SIGKILL)
    return word - FAREWELL


def outcome(process, case, farewell_at=None):
    with ThreadPoolExecutor() as pool:
        stdout, stderr = pool.submit(process.stdout.read), pool.submit(process.stderr.read)
        status = await_status(process, farewell_at)
    files = {
        str(path.relative_to(HOME)): path.read_bytes() for path in HOME.rglob("*") if path.is_file()
    }
    made = {name: content for name, content in files.items() if content != case["files"].get(name)}
    return {"status": status, "stdout": stdout.result(), "stderr": stderr.result(), "files": made}


def fresh(case):
    lay_out(case["files"])
    env = USUAL | case["env"]
    return outcome(subprocess.Popen(case["argv"], stdin=open_input(case), env=env, **OPTIONS), case)


def on_standby(case, folder):
    """None if it declines."""
    lay_out({})
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    is_node = case["kind"] == "node"
    argv = ["node", "node"] if is_node else ["python3", "-c", case["kind"]]
    env = USUAL | {"LD_PRELOAD": f"{folder}/{'node' if is_node else 'python'}.so"}
    with theirs:
        process = subprocess.Popen(argv, stdin=theirs, env=env, **OPTIONS)
    address = ours.recv(8)
    assert ours.recv(1), process.stderr.read().decode()

    lay_out(case["files"])
    variables = [f"{name}={value}" for name, value in (USUAL | case["env"]).items()]
    order = struct.pack("III", len(case["argv"]), len(variables), len(case["env"]))
    order += "".join(f"{string}\0" for string in case["argv"] + variables).encode()
    if case["stdin"]:
        socket.send_fds(ours, [order], [open_input(case)])
    else:
        ours.send(order)
    return outcome(process, case, *struct.unpack("Q", address)) if ours.recv(1) else None


os.chdir(HOME)
given = pickle.load(sys.stdin.buffer)
pickle.dump((on_standby(given, sys.argv[1]), fresh(given)), sys.stdout.buffer)
