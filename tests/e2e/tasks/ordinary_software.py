"""Uses what ordinary programs expect of Linux, and prints the name of each thing that works."""

import asyncio
import ctypes
import fcntl
import multiprocessing
import os
import pty
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor


def threads():
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(abs, range(-9, 0))) == 45


def processes():
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]


def event_loop():
    async def main():
        child = await asyncio.create_subprocess_exec("true")
        await asyncio.sleep(0.01)
        return await child.wait()

    assert asyncio.run(main()) == 0


def sqlite():
    db = sqlite3.connect("test.db")
    db.executescript("pragma journal_mode=wal; create table t(x); insert into t values (7)")
    assert db.execute("select x from t").fetchall() == [(7,)]


def terminals():
    master, slave = pty.openpty()
    os.write(master, b"typed\n")
    assert os.isatty(slave) and os.read(slave, 9) == b"typed\n"


def loopback():
    for family, address in ((socket.AF_INET, "localhost"), (socket.AF_INET6, "::1")):
        with socket.create_server((address, 8000), family=family) as server:
            socket.create_connection((address, 8000)).send(b"x")
            assert server.accept()[0].recv(1) == b"x"


def inotify():
    libc, in_create = ctypes.CDLL(None), 0x100
    watcher = libc.inotify_init()
    assert libc.inotify_add_watch(watcher, b".", in_create) > 0
    os.mkdir("watched")
    assert b"watched" in os.read(watcher, 4096)


def shared_memory_and_locks():
    with open("/dev/shm/x", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)


def sudo():
    assert subprocess.check_output(["sudo", "sh", "-c", "touch /usr/x && id -u"]) == b"0\n"


if __name__ == "__main__":
    for check in (
        threads,
        processes,
        event_loop,
        sqlite,
        terminals,
        loopback,
        inotify,
        shared_memory_and_locks,
        sudo,
    ):
        check()
        print(check.__name__)
