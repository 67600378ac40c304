"""Serves its argument as a page that may be cached, at every path of port 8000."""

import socket
import sys
from _thread import start_new_thread
from contextlib import suppress

HEAD = "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nCache-Control: max-age=3600\r\n\r\n"


def answer(sock):
    with suppress(OSError), sock, sock.makefile("rb") as request:
        while request.readline().strip():
            pass
        sock.sendall((HEAD + sys.argv[1]).encode())


server = socket.create_server(("127.0.0.1", 8000))
print("up", flush=True)
while True:
    start_new_thread(answer, server.accept()[:1])
