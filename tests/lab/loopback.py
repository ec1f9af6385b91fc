"""Keeps a lab's Python service on loopback.

The catalog may hold addresses that are meant for guests alone, and on import Nova and Neutron connect a socket
outwards to learn their own address.
"""

import errno
import socket

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def confine():
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def resolve_loopback(host, *args, **options):
        if host not in LOOPBACK:
            raise socket.gaierror(socket.EAI_NONAME, f"the lab contacts only loopback, not {host}")
        return resolve(host, *args, **options)

    def connect_loopback(self, address):
        if isinstance(address, tuple) and address[0] not in LOOPBACK:
            raise OSError(errno.ENETUNREACH, f"the lab contacts only loopback, not {address[0]}")
        return connect(self, address)

    socket.getaddrinfo, socket.socket.connect = resolve_loopback, connect_loopback
