"""A loopback port that leads to a Unix socket, for programs that speak only TCP.

As a program: loopback.py SOCKET PORT COMMAND... runs the command beside such a port. It is meant
for a new network namespace, where that port is then all that the command can reach.
"""

import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress


def pump(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Passage(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with socket.socket(socket.AF_UNIX) as inner:
            inner.connect(self.server.path)
            back = threading.Thread(target=pump, args=(inner, self.request), daemon=True)
            back.start()
            pump(self.request, inner)
            back.join()


@contextmanager
def loopback_port(path, port=0):
    with socketserver.ThreadingTCPServer(("127.0.0.1", port), Passage) as server:
        server.path, server.daemon_threads, server.block_on_close = str(path), True, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with loopback_port(sys.argv[1], int(sys.argv[2])):
        sys.exit(subprocess.run(sys.argv[3:], check=False).returncode)
