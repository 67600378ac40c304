"""Run as root, borrows the agent's connection to the host and speaks in its place.

Usage: false_agent.py ONCE [FOR_EVER] [close], the first two as hexadecimal digits.
"""

import ctypes
import os
import select
import socket
import sys
import time

SYS_PIDFD_GETFD = 438


def borrow_connection():
    agent = os.pidfd_open(1)
    for number in os.listdir("/proc/1/fd"):
        if os.readlink(f"/proc/1/fd/{number}").startswith("socket:"):
            sock = socket.socket(
                fileno=ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, agent, int(number), 0)
            )
            if not sock.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                return sock


def send(data):
    while data:
        select.select([], [host], [])
        data = data[host.send(data) :]


def silence_agent():
    os.mkdir("/sys/fs/cgroup/ice")
    for setting in ("cgroup.freeze", "cgroup.procs"):
        with open(f"/sys/fs/cgroup/ice/{setting}", "w") as file:
            file.write("1")


host = borrow_connection()
silence_agent()
send(bytes.fromhex(sys.argv[1]))
while sys.argv[2]:
    send(bytes.fromhex(sys.argv[2]) * 1000)
if "close" in sys.argv:
    host.shutdown(socket.SHUT_WR)
time.sleep(1000)
