"""The gateway behind the operator's proxy."""

import threading

import pytest
from gateway_rig import Gateway
from gateway_steps import (
    UDP,
    assert_refused,
    assert_reset,
    echoes,
    guest_fixture,  # noqa: F401
    outside_fixture,  # noqa: F401
    start_fixture,  # noqa: F401
)
from world import GREETING, OWN, PRIVATE, PROXY, RESOLVER, A, B

PASSWORD = "Basic b3BlcmF0b3I6c2VzYW1l"


def test_everything_but_the_direct_goes_through_the_proxy(start, guest, world):
    proxy = {"host": "proxy.test", "port": 3129, "authorization": PASSWORD, "direct": ["b.test"]}
    gateway = start(internet=True, proxy=proxy)
    urls = ["https://a.test/", "http://a.test/", f"http://{A}/", "http://b.test/"]
    assert guest.curl(*urls).stdout.split()[2::3] == [A, A, A, B]
    with guest.connect("a.test", 22) as sock:
        assert sock.recv(100) == GREETING
    targets = [event["target"] for event in world.seen("proxy")]
    assert targets == ["a.test:443", "a.test:80", f"{A}:80", "a.test:22"]
    assert {e["address"] for e in world.seen("connection") if e["peer"] == OWN} == {PROXY, B}

    with guest.connect(A, 7, UDP) as sock, pytest.raises(ConnectionRefusedError):
        echoes(sock)
    assert gateway.refusals() == [(f"{A}:7", "the proxy carries no UDP")]


def test_the_proxy_is_not_asked_for_what_the_host_can_see_is_forbidden(start, guest, world):
    gateway = start(internet=True, proxy={"host": PROXY, "port": 3128, "resolves": True})
    world.answer("b.test", B, PRIVATE)
    for name in ("b.test", "localhost", "db.internal"):
        assert_refused(guest, name, 80)
    rules = [rule for _, rule in gateway.refusals()]
    assert rules == [f"private address {PRIVATE}", "local name", "local name"]
    assert world.seen("proxy") == []


@pytest.mark.parametrize(("name", "resolver_port"), [("a.test", 9), ("nowhere.test", 53)])
def test_a_name_that_the_host_cannot_find_is_not_sent_to_the_proxy(
    start, guest, world, name, resolver_port
):
    resolvers = [f"{RESOLVER}:{resolver_port}"]
    gateway = start(internet=True, proxy={"host": PROXY, "port": 3128}, resolvers=resolvers)
    assert_refused(guest, name, 443)
    [(to, rule)] = gateway.refusals()
    assert to == f"{name}:443" and "proxy_resolves" in rule
    assert world.seen("proxy") == []


def test_a_host_without_a_resolver_may_leave_names_to_the_proxy(start, guest):
    proxy = {"host": PROXY, "port": 3128, "resolves": True}
    start("a.test", proxy=proxy, resolvers=[f"{RESOLVER}:9"])
    assert guest.curl("https://a.test/").stdout == f"a.test at {A}\n"
    assert guest.curl("--header", "Host: twin.test", "http://a.test/").stdout == ""


@pytest.mark.parametrize(
    ("port", "rule"),
    [
        (3129, "the proxy answered 407"),
        (22, "the proxy's answer is not HTTP"),
        (9, "the proxy cannot be reached"),
    ],
)
def test_a_proxys_failure_is_reported(start, guest, port, rule):
    gateway = start(internet=True, proxy={"host": PROXY, "port": port})
    assert_refused(guest, "a.test", 443)
    assert gateway.refusals() == [("a.test:443", rule)]


def test_a_proxy_with_no_tunnel_to_port_80_is_sent_requests(start, guest, outside):
    with outside.listen(PROXY) as listener, guest.socket() as sock:
        port = listener.getsockname()[1]
        start("a.test", proxy={"host": PROXY, "port": port, "authorization": PASSWORD})
        connecting = threading.Thread(target=sock.connect, args=[(guest.address_of("a.test"), 80)])
        connecting.start()
        with listener.accept()[0] as tunnel:
            assert tunnel.recv(4096).startswith(b"CONNECT a.test:80 HTTP/1.1\r\n")
            tunnel.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        connecting.join()
        with listener.accept()[0] as proxy:
            sock.sendall(b"GET /x HTTP/1.1\r\nHost: a.test\r\n\r\n")
            assert proxy.recv(4096).decode().split("\r\n")[:3] == [
                "GET http://a.test:80/x HTTP/1.1",
                f"Proxy-Authorization: {PASSWORD}",
                "Host: a.test",
            ]
            sock.sendall(b"GET http://b.test/ HTTP/1.1\r\n\r\n")
            assert_reset(proxy)


def test_a_proxy_that_cannot_be_found_fails_the_start(world):
    gateway = Gateway(world)
    answer = gateway.request({"proxy": {"host": "nowhere.test", "port": 3128}})
    assert answer["error"].startswith("the proxy: cannot find nowhere.test")
    assert gateway.close() == 125
