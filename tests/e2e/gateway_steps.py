"""What the tests of the gateway share. It runs natively, with a network namespace for its guest."""

import socket
import ssl
import struct

import pytest
from gateway_rig import Gateway, Guest, Lender, receive_all
from world import A

FAILED, NO_SUCH_NAME = (2, []), (3, [])
UDP = socket.SOCK_DGRAM


@pytest.fixture(name="guest", scope="module")
def guest_fixture(lasting_world):
    guest = Guest(lasting_world)
    yield guest
    guest.close()


@pytest.fixture(name="outside", scope="module")
def outside_fixture(lasting_world):
    lender = Lender(lasting_world.root_outside)
    yield lender
    lender.close()


@pytest.fixture(name="start")
def start_fixture(world, guest):
    """Starts a gateway with a sandbox's rules and the request's other keys."""
    started = []

    def start(*allow, internet=False, deny=(), is_wired=True, **more):
        started.append(Gateway(world, guest if is_wired else None))
        sandbox = {"internet": internet, "allow": allow, "deny": deny}
        assert started[-1].request({"sandbox": sandbox, **more}) == {}
        return started[-1]

    yield start
    assert {gateway.close() for gateway in started} <= {0}


def echoes(sock, data=b"ping\n"):
    sock.sendall(data)
    return sock.recv(len(data), socket.MSG_WAITALL) == data


def assert_refused(guest, host, port):
    with pytest.raises(ConnectionRefusedError):
        guest.connect(host, port)


def assert_reset(sock):
    with pytest.raises(ConnectionResetError):
        receive_all(sock)


def abort(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def get(sock, host):
    sock.sendall(f"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
    reply = b""
    while not reply.partition(b"\r\n\r\n")[2].endswith(b"\n"):
        reply += (piece := sock.recv(4096))
        assert piece
    return reply.partition(b"\r\n\r\n")[2].decode()


def shake_hands(world, sock, name):
    return ssl.create_default_context(cafile=world.ca).wrap_socket(sock, server_hostname=name)


def pair(guest, outside):
    """Both ends of a connection through the gateway."""
    with outside.listen(A) as listener:
        return guest.connect(*listener.getsockname()), listener.accept()[0]
