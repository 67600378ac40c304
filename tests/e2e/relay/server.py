"""The server that test_relay.py runs inside the emulated host.

A client sends one line: the name of a function below, and its arguments.
"""

import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

KVM_GET_API_VERSION = 0xAE00
SO_SNDBUFFORCE = 32
CHUNK = 1 << 16
hang_ups = threading.Semaphore(0)


def echo(client):
    while data := client.recv(CHUNK):
        client.sendall(data)


def count(client):
    client.sendall(b"%d" % sum(map(len, iter(lambda: client.recv(CHUNK), b""))))


def zeros(client, size):
    client.sendall(bytes(int(size)))


def shell(client, *words):
    subprocess.run(" ".join(words), shell=True, stdout=client, stderr=client, check=False)


def kvm_version(client):
    with open("/dev/kvm", "rb") as kvm:
        client.sendall(b"%d" % fcntl.ioctl(kvm, KVM_GET_API_VERSION))


def set_clock(_client, seconds):
    time.clock_settime(time.CLOCK_REALTIME, int(seconds))


def never_read(client):
    client.sendall(b".")
    poller = select.poll()
    poller.register(client, select.POLLRDHUP)
    poller.poll()
    hang_ups.release()


def await_hang_up(client):
    hang_ups.acquire()
    client.sendall(b"hung up")


def last_words(client, size):
    client.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, int(size))
    zeros(client, size)
    os._exit(0)


def serve(client):
    with client:
        line = client.makefile("rb", buffering=0).readline().decode()
        if line:
            name, *args = line.split()
            with suppress(ConnectionError):
                globals()[name](client, *args)


def main():
    signal.signal(signal.SIGTERM, lambda *_: os._exit(42))
    threading.stack_size(1 << 18)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(sys.argv[1])
    listener.listen(8)
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0],)).start()


main()
