"""What the gateway carries, how that ends, and its limits."""

import errno
import fcntl
import hashlib
import os
import re
import socket
import termios
import threading
import time
from contextlib import ExitStack, suppress

import pytest
from gateway_rig import GATEWAY, dns_query, dns_reply, eventually, receive_all
from gateway_steps import (
    FAILED,
    NO_SUCH_NAME,
    UDP,
    abort,
    assert_refused,
    assert_reset,
    echoes,
    get,
    guest_fixture,  # noqa: F401
    outside_fixture,  # noqa: F401
    pair,
    shake_hands,
    start_fixture,  # noqa: F401
)
from world import PROXY, A, B

# The stream


def test_bytes_arrive_whole_both_ways_and_so_does_a_half_close(start, guest):
    start(internet=True)
    data = os.urandom(16 << 20)
    with guest.connect(A, 7) as sock:
        writer = threading.Thread(
            target=lambda: (sock.sendall(data), sock.shutdown(socket.SHUT_WR))
        )
        writer.start()
        assert hashlib.sha256(receive_all(sock)).digest() == hashlib.sha256(data).digest()
        writer.join()


@pytest.mark.parametrize("first", [0, 1])
def test_either_side_may_go_on_after_the_other_has_ended(start, guest, outside, first):
    start(internet=True)
    ends = pair(guest, outside)
    with ends[first] as one, ends[not first] as other:
        one.shutdown(socket.SHUT_WR)
        assert other.recv(1) == b""
        other.sendall(b"still here")
        other.close()
        assert receive_all(one) == b"still here"


@pytest.mark.parametrize("first", [0, 1])
def test_a_reset_is_passed_on_after_what_came_before_it(start, guest, outside, first):
    start(internet=True)
    ends = pair(guest, outside)
    with ends[not first] as other:
        ends[first].sendall(b"because")
        abort(ends[first])
        assert other.recv(100) == b"because"
        assert_reset(other)


@pytest.mark.parametrize("sender", [0, 1])
def test_a_side_that_does_not_read_holds_the_other_back(start, guest, outside, sender):
    gateway = start(internet=True)
    ends, sent = pair(guest, outside), 0
    before = int(gateway.status()["RssAnon"][0])
    with ends[sender] as writer, ends[not sender] as reader:
        writer.settimeout(0.3)
        with pytest.raises(TimeoutError):
            while sent < 256 << 20:
                sent += writer.send(bytes(1 << 20))
        assert int(gateway.status()["RssAnon"][0]) - before < 2048
        writer.shutdown(socket.SHUT_WR)
        assert len(receive_all(reader)) == sent


def test_an_idle_connection_is_kept_alive_outward(start, guest, world):
    start(internet=True)
    with guest.connect(A, 7) as sock:
        assert echoes(sock)
        outward = ["ss", "--tcp", "--options", "state", "established", "dst", f"{A}:7"]
        assert re.search(r"keepalive,(\d+sec|1min,)", world.run(*outward).stdout)


@pytest.mark.parametrize("has_closed", [True, False])
def test_what_was_acknowledged_is_delivered_after_the_wire_has_ended(
    start, guest, outside, has_closed
):
    gateway = start(internet=True, bytes_per_s=100_000)
    ours, theirs = pair(guest, outside)
    with ours, theirs:
        ours.sendall(bytes(60_000))
        if has_closed:
            ours.shutdown(socket.SHUT_WR)
        eventually(lambda: fcntl.ioctl(ours, termios.TIOCOUTQ, bytes(4)) == bytes(4))
        gateway.wire.shutdown(socket.SHUT_RDWR)
        gateway.control.shutdown(socket.SHUT_RDWR)
        with theirs.makefile("rb") as stream:
            assert stream.read(60_000) == bytes(60_000)
        if has_closed:
            assert theirs.recv(1) == b""
        else:
            assert_reset(theirs)


def test_the_next_gateway_resets_old_connections_and_knows_old_addresses(start, guest, outside):
    first = start("a.test", "*.a.test", A)
    exact, wild = guest.address_of("a.test"), guest.address_of("api.a.test")
    ours, theirs = pair(guest, outside)
    with ours, theirs:
        assert (ours.send(b"?"), theirs.recv(1)) == (1, b"?")
        first.close()
        assert_reset(theirs)
        second = start("a.test", "*.a.test", A)
        ours.sendall(b"anybody?")
        assert_reset(ours)

    guest.connect(exact, 7).close()
    assert_refused(guest, wild, 7)
    assert second.refusals() == [(f"{wild}:7", "a stale address; look the name up again")]
    assert guest.address_of("api.a.test") == wild


def test_udp_goes_only_where_an_address_is_allowed(start, guest, world):
    gateway = start(A, "b.test")
    with guest.connect(A, 7, UDP) as sock:
        assert (sock.send(b""), sock.recv(1)) == (0, b"")
        assert echoes(sock, os.urandom(30000))
        gateway.change(allow=[f"{A}:9", "b.test"])
        world.forget()
        for each in (sock, *(guest.connect(*to, UDP) for to in [(A, 9), (B, 7), ("b.test", 7)])):
            with each, pytest.raises(ConnectionRefusedError):
                echoes(each)
    assert dict(gateway.refusals()) == {
        f"{A}:7": "not allowed",
        f"{B}:7": "not allowed",
        "b.test:7": "no UDP to a name in the rules",
    }
    assert world.seen("udp") == []


# New rules, and limits


def test_new_rules_reset_what_they_forbid_and_nothing_else(start, guest):
    gateway = start("a.test", "b.test")
    with guest.connect("a.test", 7) as kept, guest.connect("b.test", 7) as lost:
        gateway.change(allow=["a.test", "twin.test"])
        assert_reset(lost)
        assert echoes(kept)
    guest.connect("twin.test", 7).close()
    assert gateway.refusals() == [("b.test:7", "not allowed")]


def test_a_newly_denied_name_loses_its_connection_by_address(start, guest, world):
    gateway = start(internet=True)
    with (
        guest.connect(A, 80) as kept,
        guest.connect(A, 80) as lost,
        guest.connect(A, 443) as silent,
        guest.connect(A, 7) as midway,
    ):
        assert echoes(midway, b"GET / HTTP/1.1\r\n")
        assert get(kept, "a.test") and get(lost, "twin.test")
        gateway.change(internet=True, deny=["twin.test"])
        assert_reset(lost)
        assert get(kept, "a.test")
        with pytest.raises(ConnectionResetError):
            shake_hands(world, silent, "twin.test")
        midway.sendall(b"Host: twin.test\r\n\r\n")
        assert_reset(midway)


def test_new_rules_reach_a_connection_that_is_still_being_made(start, guest, outside):
    gateway = start(internet=True)
    with outside.listen(A) as listener, guest.socket() as waiting:
        listener.listen(0)
        with guest.connect(*listener.getsockname()):
            waiting.setblocking(False)
            waiting.connect_ex(listener.getsockname())
            assert guest.query("a.test") == (0, [A])  # which follows the SYN on the wire
            gateway.change(internet=True)
            gateway.change()
        error = eventually(lambda: waiting.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
        assert error == errno.ECONNREFUSED


def test_a_bad_request_leaves_the_rules_as_they_were(start, guest):
    gateway = start(A)
    assert "is not a network rule" in gateway.request({"sandbox": {"allow": ["a b"]}})["error"]
    guest.connect(A, 7).close()


def test_connections_of_both_kinds_count_until_they_close(start, guest):
    gateway = start(internet=True, connections=3)

    def connects():
        with suppress(ConnectionRefusedError), guest.connect(A, 7) as sock:
            return echoes(sock)

    with guest.connect(A, 7), guest.connect(A, 7, UDP) as datagrams:
        with guest.connect(A, 7):
            assert echoes(datagrams) and not connects()
            assert gateway.refusals() == [(f"{A}:7", "limit of 3 connections")]
        for _ in range(20):
            eventually(connects)


def test_many_connections_at_once(start, guest):
    start("a.test")
    address = guest.address_of("a.test")
    with ExitStack() as stack:
        socks = [stack.enter_context(guest.connect(address, 7)) for _ in range(200)]
        assert all(echoes(sock, b"%d\n" % number) for number, sock in enumerate(socks))


@pytest.mark.parametrize("sender", [0, 1])
def test_bandwidth_is_shared_by_all_connections(start, guest, outside, sender):
    start(internet=True, bytes_per_s=400_000)
    pairs = [pair(guest, outside) for _ in range(20)]
    began = time.monotonic()
    for ends in pairs:
        with ends[sender] as writer:
            writer.sendall(bytes(12_000))
    for ends in pairs:
        with ends[not sender] as reader:
            assert len(receive_all(reader)) == 12_000
    assert 0.49 < time.monotonic() - began < 10


def test_lookups_and_reports_have_a_rate(start, guest):
    gateway = start("*.a.test", proxy={"host": PROXY, "port": 3128})
    with guest.connect(GATEWAY, 53, UDP) as sock:

        def ask(name):
            sock.send(dns_query(name))
            return dns_reply(sock.recv(512))

        assert any(ask(f"{number}.a.test") == FAILED for number in range(20000))
        assert gateway.refusals()[0][1] == "too many lookups a second"
        assert all(ask(f"{number}.b.test") == NO_SUCH_NAME for number in range(2000))
    refusals = gateway.refusals()
    assert ("*", "too many refusals to report each") in refusals and len(refusals) < 1500
