"""The gateway as a process, and before a guest whose root sends any frame."""

import os
import signal
import socket
import struct
import time

from gateway_rig import GATEWAY, GUEST, GUEST_MAC, PROGRAM, Gateway, dns_query
from gateway_steps import (
    UDP,
    echoes,
    guest_fixture,  # noqa: F401
    outside_fixture,  # noqa: F401
    start_fixture,  # noqa: F401
)
from world import IS_ROOT, A


def test_another_source_address_gains_nothing(start, guest, world):
    start(internet=True)
    guest.ip("address add 192.0.0.3/29 dev eth0")
    with guest.socket(UDP) as spoofed, guest.connect(A, 7, UDP) as honest:
        spoofed.bind(("192.0.0.3", 0))
        spoofed.sendto(b"spoofed", (A, 7))
        assert echoes(honest, b"ok")
    guest.ip("address del 192.0.0.3/29 dev eth0")
    assert [event["bytes"] for event in world.seen()] == [2]


def datagram_frame(address, port, payload):
    udp = struct.pack(">4H", 4000, port, 8 + len(payload), 0) + payload
    ip = struct.pack(">BxH4xBBxx", 0x45, 20 + len(udp), 64, socket.IPPROTO_UDP)
    ip += socket.inet_aton(GUEST) + socket.inet_aton(address)
    return bytes(6) + bytes.fromhex(GUEST_MAC.replace(":", "")) + b"\x08\x00" + ip + udp


def test_the_last_datagrams_of_a_vm_that_left_frames_unread_go_out(start, outside):
    gateway = start(internet=True, is_wired=False)
    gateway.wire.send(datagram_frame(GATEWAY, 53, dns_query("a.test", kind=28)))
    gateway.wire.recv(1, socket.MSG_PEEK)
    with outside.socket(UDP) as server:
        server.bind((A, 0))
        gateway.process.send_signal(signal.SIGSTOP)
        for number in range(100):
            gateway.wire.send(datagram_frame(*server.getsockname(), bytes([number])))
        gateway.wire.close()
        gateway.control.shutdown(socket.SHUT_RDWR)
        gateway.process.send_signal(signal.SIGCONT)
        assert [server.recv(1)[0] for _ in range(100)] == list(range(100))


def test_a_lone_datagram_goes_out_though_all_is_over_before_the_start(world, outside):
    gateway = Gateway(world)
    with outside.socket(UDP) as server:
        server.bind((A, 0))
        gateway.wire.send(datagram_frame(*server.getsockname(), b"bye"))
        gateway.wire.shutdown(socket.SHUT_RDWR)
        gateway.control.shutdown(socket.SHUT_RD)
        gateway.send({"sandbox": {"internet": True}})
        gateway.control.shutdown(socket.SHUT_WR)
        assert server.recv(10) == b"bye"
    assert gateway.close() == 0


def test_a_guest_that_floods_and_never_reads_is_slowed_and_costs_no_memory(start):
    gateway = start(is_wired=False)
    before, began = int(gateway.status()["RssAnon"][0]), time.monotonic()
    frame = datagram_frame(GATEWAY, 53, dns_query("a" * 60 + ".test", kind=28))
    for _ in range(15_000):
        gateway.wire.send(frame)
    assert time.monotonic() - began > 0.5
    assert int(gateway.status()["RssAnon"][0]) - before < 2048
    assert gateway.refusals() == [("a" * 60 + ".test", "not allowed")]


def test_it_has_no_privilege_left_once_it_has_answered(start):
    status = start().status()
    assert status["Uid"] == [str(65534 if IS_ROOT else os.getuid())] * 4
    assert int(status["CapPrm"][0], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])


def test_it_exits_when_the_daemon_goes(start):
    gateway = start()
    gateway.control.shutdown(socket.SHUT_RDWR)
    assert gateway.process.wait(60) == 0


def test_the_probe_says_what_the_host_lacks(world):
    assert world.run(PROGRAM, "--probe").returncode == 0
    without_tun = 'mount -t tmpfs none /dev/net && exec "$0" --probe'
    probe = world.run("unshare", "--map-root-user", "--mount", "sh", "-c", without_tun, PROGRAM)
    assert probe.returncode == 125 and "/dev/net/tun" in probe.stderr
