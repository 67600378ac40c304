"""The gateway's rules for names and addresses, and for hosts that a connection names."""

import hashlib
import ipaddress
import json
import os
import socket
import struct

import pytest
from gateway_rig import GATEWAY, dns_query, dns_reply
from gateway_steps import (
    FAILED,
    NO_SUCH_NAME,
    assert_refused,
    assert_reset,
    echoes,
    get,
    guest_fixture,  # noqa: F401
    shake_hands,
    start_fixture,  # noqa: F401
)
from world import A6, GREETING, OWN, OWN6, PRIVATE, RESOLVER, A, B

STAND_INS = ipaddress.ip_network("198.18.0.0/15")


# Names and addresses


def test_internet_reaches_public_servers_at_their_real_addresses(start, guest):
    gateway = start(internet=True)
    assert guest.query("A.test") == (0, [A])
    assert guest.curl("https://a.test/").stdout == f"a.test at {A}\n"
    assert guest.curl(f"http://{B}/").stdout == f"{B} at {B}\n"
    assert guest.query("nowhere.test") == NO_SUCH_NAME
    assert_refused(guest, A, 9)
    assert gateway.refusals() == []


def test_a_name_opens_nothing_else(start, guest, world):
    gateway = start("a.test:443")
    assert guest.curl("https://a.test/").stdout == f"a.test at {A}\n"
    stand_in = guest.address_of("a.test")
    assert ipaddress.ip_address(stand_in) in STAND_INS
    world.forget()

    assert guest.curl("https://b.test/").returncode == 6
    assert guest.query("api.a.test") == NO_SUCH_NAME
    assert guest.query("secret.b.test", kind=16, server=RESOLVER) == NO_SUCH_NAME
    assert guest.query("a.test", kind=16) == (0, [])
    for address, port in [(B, 443), (A, 443), (stand_in, 80)]:
        assert_refused(guest, address, port)
    refused = ["b.test", "api.a.test", "secret.b.test", f"{B}:443", f"{A}:443", "a.test:80"]
    assert gateway.refusals() == [(to, "not allowed") for to in refused]
    assert world.seen() == []


def test_an_address_rule_resolves_no_name(start, guest, world):
    start("203.0.113.0/28:7")
    assert guest.query("a.test") == NO_SUCH_NAME
    assert_refused(guest, B, 7)
    assert world.seen() == []
    with guest.connect(A, 7) as sock:
        assert echoes(sock)


def test_dns_over_tcp_is_answered_by_the_same_rules(start, guest, world):
    start(internet=True, deny=["b.test"])
    queries = [dns_query(name) for name in ("a.test", "b.test")]
    with guest.connect(RESOLVER, 53) as sock, sock.makefile("rb") as stream:
        sock.sendall(b"".join(struct.pack(">H", len(query)) + query for query in queries))
        sock.shutdown(socket.SHUT_WR)
        replies = [dns_reply(stream.read(int.from_bytes(stream.read(2), "big"))) for _ in queries]
        assert (replies, stream.read()) == ([(0, [A]), NO_SUCH_NAME], b"")
    assert {event.get("name") for event in world.seen()} == {"a.test"}


@pytest.mark.parametrize(
    ("answer", "rule"),
    [
        (PRIVATE, f"private address {PRIVATE}"),
        ("127.0.0.1", "loopback address 127.0.0.1"),
        ("::ffff:127.0.0.1", "loopback address 127.0.0.1"),
        ("::1", "loopback address ::1"),
        (OWN, f"host's own address {OWN}"),
        (OWN6, f"host's own address {OWN6}"),
        (f"64:ff9b::{OWN}", f"host's own address {OWN}"),
        (B, f"operator deny {B}"),
    ],
)
def test_a_name_that_changes_its_answer_is_judged_anew(start, guest, world, answer, rule):
    gateway = start("a.test", operator={"deny": [B]})
    stand_in = guest.address_of("a.test")
    world.answer("a.test", answer)
    assert_refused(guest, stand_in, 80)
    assert guest.query("a.test") == NO_SUCH_NAME
    assert gateway.refusals() == [("a.test:80", rule), ("a.test", rule)]
    assert world.seen("connection") == []


def test_a_names_allowed_addresses_are_tried_in_turn(start, guest, world):
    world.ip("route add unreachable 203.0.113.99")
    world.answer("a.test", PRIVATE, "203.0.113.99", A6)
    world.answer("b.test", PRIVATE, B)
    start("a.test", internet=True, deny=["192.0.2.1"])
    assert guest.curl("http://a.test/", "http://six.test/").stdout.split()[2::3] == [A6, A6]
    assert guest.query("b.test") == (0, [B])
    world.ip("route del unreachable 203.0.113.99")


def test_a_denied_address_is_reported_if_no_other_can_be_reached(start, guest, world):
    world.answer("a.test", A, "2001:db8:dead::1")
    world.ip("route add unreachable 2001:db8:dead::1")
    gateway = start(internet=True, deny=[A])
    assert_refused(guest, "a.test", 80)
    world.ip("route del unreachable 2001:db8:dead::1")
    assert gateway.refusals() == [("a.test:80", f"deny {A}")]


def test_the_hosts_own_addresses_are_those_of_the_moment(start, guest, world):
    gateway = start(internet=True, own=[A])
    guest.connect(B, 7).close()
    world.ip("route add local 203.0.113.16/28 dev lo")
    try:
        for address in (A, B, OWN):
            assert_refused(guest, address, 7)
    finally:
        world.ip("route del local 203.0.113.16/28 dev lo")
    assert gateway.refusals() == [(f"{to}:7", f"host's own address {to}") for to in (A, B, OWN)]


def test_only_the_operator_opens_a_special_address(start, guest):
    gateway = start(PRIVATE, "127.0.0.1", "private.test")
    assert_refused(guest, PRIVATE, 80)
    assert_refused(guest, GATEWAY, 80)

    opened = {"operator": {"open": ["private.test:80", "127.0.0.1:80"]}}
    assert gateway.request(gateway.latest | opened) == {}
    assert guest.curl("http://private.test/").stdout == f"private.test at {PRIVATE}\n"
    assert guest.curl(f"http://{GATEWAY}/").stdout == f"{GATEWAY} at 127.0.0.1\n"
    for host, port in [("private.test", 7), (PRIVATE, 80), (GATEWAY, 7)]:
        assert_refused(guest, host, port)


def test_loopback_may_stand_for_another_address(start, guest, world):
    operator = {"open": ["127.0.0.1:80"]}
    start(internet=True, operator=operator, loopback=PRIVATE, resolvers=["127.0.0.1:53"])
    assert guest.curl(f"http://{GATEWAY}/").stdout == f"{GATEWAY} at {PRIVATE}\n"
    assert guest.query("a.test") == (0, [A])
    assert {event["address"] for event in world.seen()} == {PRIVATE}


def test_an_alias_of_loopback_is_not_opened_with_its_block(start, guest, world):
    aliases = {"loopback": PRIVATE, "loopback_aliases": [PRIVATE, A6]}
    gateway = start(internet=True, operator={"open": [PRIVATE, A6, "127.0.0.1:7"]}, **aliases)
    assert_refused(guest, PRIVATE, 80)
    assert_refused(guest, "private.test", 80)
    assert guest.query("six.test") == NO_SUCH_NAME
    rules = [rule for _, rule in gateway.refusals()]
    assert rules == [f"loopback address {to}" for to in ("127.0.0.1", "127.0.0.1", "::1")]
    assert world.seen("connection") == []
    guest.connect(PRIVATE, 7).close()


def test_a_resolver_that_is_down_is_not_a_name_that_is_missing(start, guest):
    start(internet=True, resolvers=[f"{RESOLVER}:9"])
    assert guest.query("a.test") == FAILED


# Hosts named within a connection


def test_a_false_sni_goes_nowhere(start, guest, world):
    gateway = start("a.test", "*.a.test")
    shake_hands(world, guest.connect("a.test", 443), "api.a.test").close()
    with pytest.raises(ConnectionResetError):
        shake_hands(world, guest.connect("a.test", 443), "twin.test")
    assert gateway.refusals() == [("twin.test:443", "not allowed")]
    assert [event["name"] for event in world.seen("tls")] == ["api.a.test"]


@pytest.mark.parametrize(
    ("second", "to"),
    [
        ("GET / HTTP/1.1\r\nHost: twin.test", "twin.test:80"),
        (f"GET / HTTP/1.1\r\nHost: {B}", f"{B}:80"),
        ("GET http://twin.test/ HTTP/1.1\r\nHost: a.test", "twin.test:80"),
        ("CONNECT a.test:22 HTTP/1.1\r\nHost: a.test", "a.test:22"),
        ("GET / HTTP/1.1\r\nHost: twin.test@a.test", "a.test:80"),
        ("PUT / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked", "a.test:80"),
        ("PRI * HTTP/2.0", "a.test:80"),
    ],
)
def test_a_false_host_goes_nowhere_even_after_a_true_one(start, guest, world, second, to):
    gateway = start("a.test:80")
    with guest.connect("a.test", 80) as sock:
        assert get(sock, "A.test.:80") == f"A.test.:80 at {A}\n"
        sock.sendall(f"{second}\r\n\r\n".encode())
        assert_reset(sock)
    assert [refusal[0] for refusal in gateway.refusals()] == [to]
    assert len(world.seen("http")) == 1


def test_a_denied_name_stays_denied_at_its_address(start, guest, world):
    gateway = start(internet=True, deny=["twin.test"])
    assert guest.query("twin.test") == NO_SUCH_NAME
    for scheme, port in [("http", 80), ("https", 443)]:
        assert guest.curl("--resolve", f"*:{port}:{A}", f"{scheme}://twin.test/").stdout == ""
        assert guest.curl(f"{scheme}://{A}/").stdout == f"{A} at {A}\n"
    refused = ["twin.test", "twin.test:80", "twin.test:443"]
    assert gateway.refusals() == [(to, "deny twin.test") for to in refused]
    assert "twin" not in str(world.seen())


def test_bodies_pass_whole_by_name(start, guest, tmp_path):
    start("a.test")
    body = b"GET / HTTP/1.1\r\nHost: b.test\r\n\r\n" + os.urandom(3 << 20)
    (tmp_path / "body").write_bytes(body)
    summary = json.dumps({"bytes": len(body), "sha256": hashlib.sha256(body).hexdigest()})
    for options in ([], ["--header", "Transfer-Encoding: chunked"], ["--http2"]):
        posts = ["--data-binary", f"@{tmp_path}/body", "http://a.test/", "http://a.test/"]
        assert guest.curl(*options, *posts).stdout == summary * 2


def test_other_protocols_pass_by_name(start, guest):
    start("a.test")
    with guest.connect("a.test", 22) as sock:
        assert sock.recv(100) == GREETING
        assert echoes(sock, b"half a line")
        assert echoes(sock, b"\nGET / HTTP/1.1\r\n")
