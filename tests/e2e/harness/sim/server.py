"""One HTTP service on loopback, which records its requests and can be given faults."""

import contextlib
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from email.utils import formatdate
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote


@dataclass(slots=True)
class Request:
    service: str
    call: str
    method: str
    path: str
    query: dict
    token: str | None
    body: bytes
    at: float  # time.monotonic()
    stack: object = None  # the root of the stack that it is about
    status: int | None = None
    faulty: bool = False

    def value(self, key, default=None):
        return self.query.get(key, [default])[0]

    def flag(self, key):
        return self.value(key, "").lower() == "true"


@dataclass(slots=True)
class Reply:
    status: int
    body: object  # bytes, an iterator of bytes, or anything that JSON can hold
    headers: dict = field(default_factory=dict)

    def encoded(self):
        return self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()


class Refusal(Exception):
    """Holds the Reply that ends a request early."""


class Fault:
    """In force until `clear`, the end of a `with` block, or `times` hits."""

    def __init__(self, service, effect, calls, stack, times):
        self.service, self.effect, self.stack, self.times = service, effect, stack, times
        self.calls = [calls] if isinstance(calls, str) else calls
        self.hits, self.cleared = 0, threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()

    def clear(self):
        self.service.faults = [fault for fault in self.service.faults if fault is not self]
        self.cleared.set()

    def matches(self, request):
        return (
            (self.calls is None or request.call in self.calls)
            and self.stack in (None, request.stack)
            and (self.times is None or self.hits < self.times)
        )


class Service:
    """A subclass lists `routes` as (method, path pattern, call), and has a method named after each call."""

    name, routes = "", ()

    def __init__(self, world, requests, port=0, tls=None):
        self.world, self.requests, self.tls, self.faults = world, requests, tls, []
        self.in_flight = self.most_in_flight = 0
        self._routes = [(method, re.compile(pattern), call) for method, pattern, call in self.routes]
        self._listener, self._connections = None, set()
        # Bound but never listening: it keeps the port ours while connections are refused.
        self._claim = self._bound(port)
        self.port = self._claim.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.start()

    def fault(self, effect, calls=None, stack=None, times=None):
        """Applies an effect from faults.py to every request, or only to these calls, or to this root's tree."""
        fault = Fault(self, effect, calls, stack, times)
        self.faults = [*self.faults, fault]
        return fault

    def start(self):
        self._listener = self._bound(self.port)
        self._listener.listen(256)
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def stop(self):
        """Drops every connection, and refuses new ones until `start`."""
        with self.world.lock:
            listener, self._listener = self._listener, None
            for connection in filter(None, [listener, *self._connections]):
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def close(self):
        self.stop()
        self._claim.close()
        for fault in self.faults:
            fault.clear()

    @staticmethod
    def _bound(port):
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind(("127.0.0.1", port))
        return bound

    def _accept(self, listener):
        with listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener, *listener.accept()], daemon=True).start()

    def _serve(self, listener, connection, address):
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            with self.world.lock:
                if self._listener is not listener:
                    return
                self._connections.add(connection)
            _Handler(connection, address, self)
        except OSError:
            pass  # The client went away, or failed the handshake.
        finally:
            with self.world.lock:
                self._connections.discard(connection)
                connection.close()

    def answer(self, method, target, headers, body):
        path, _, query = target.partition("?")
        call, parts = "unknown", {}
        for wanted, pattern, name in self._routes:
            if wanted == method and (match := pattern.fullmatch(path)):
                # Heat reads a path as Latin-1, so it finds no resource whose name is not ASCII.
                call, parts = name, {key: unquote(part, "latin-1") for key, part in match.groupdict().items()}
                break
        token = headers.get("X-Auth-Token")
        request = Request(self.name, call, method, path, parse_qs(query), token, body, time.monotonic())

        def normal():
            try:
                with self.world.lock:
                    self.world.expire()
                    return getattr(self, call)(request, **parts)
            except Refusal as refusal:
                return refusal.args[0]

        with self.world.lock:
            request.stack = self.subject(request, parts)
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            if fault := next((fault for fault in self.faults if fault.matches(request)), None):
                fault.hits, request.faulty = fault.hits + 1, True
        try:
            reply = fault.effect(request, normal, fault.cleared) if fault else normal()
        finally:
            with self.world.lock:
                self.in_flight -= 1
        request.status = reply and reply.status
        return reply

    def subject(self, request, parts):
        """The root stack that a request is about, if any."""
        return None

    def unknown(self, request):
        return Reply(404, {"code": 404, "title": "Not Found"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        service = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        reply = service.answer(self.command, self.path, self.headers, body)
        if reply is None:
            self.close_connection = True
            return
        streamed = hasattr(reply.body, "__next__")
        payload = b"" if streamed else reply.encoded()
        headers = {"Date": formatdate(service.world.now(), usegmt=True), "Content-Type": "application/json"}
        headers |= {"Connection": "close"} if streamed else {"Content-Length": len(payload)}
        lines = [f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}"]
        lines += [f"{key}: {value}" for key, value in (headers | reply.headers).items() if value is not None]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode() + payload)
        if streamed:
            self.close_connection = True
            for piece in reply.body:
                self.wfile.write(piece)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
