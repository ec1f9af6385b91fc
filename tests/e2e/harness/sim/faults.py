"""Effects for `Service.fault`.

An effect takes the request, a function that gives the normal Reply, and an Event that is set when the fault is
cleared. It returns a Reply, or None to drop the connection.
"""

import json

from .server import Reply


def status(code, **headers):
    """An error in Heat's form. `Retry_After=3` adds the header Retry-After."""
    body = {"code": code, "title": "Simulated", "explanation": "A simulated fault.", "error": {"type": "Simulated"}}
    return lambda *_: Reply(code, body, {key.replace("_", "-"): value for key, value in headers.items()})


def html(code=200):
    """What a proxy in front of the service might say."""
    return lambda *_: Reply(
        code, b"<html><body><h1>Down for maintenance</h1></body></html>", {"Content-Type": "text/html"}
    )


def no_engine(request, *_):
    """Heat's answers once its RPC has timed out. Only /services says what that means."""
    code, title, kind, text = 500, "Internal Server Error", "MessagingTimeout", "Timed out waiting for a reply"
    if request.call == "services":
        code, title, kind, text = 503, "Service Unavailable", "HTTPServiceUnavailable", "All heat engines are down."
    error = {"type": kind, "traceback": None, "message": text}
    return Reply(code, {"code": code, "title": title, "explanation": title, "error": error})


def drop(*_):
    return None


def hang(request, normal, cleared):
    cleared.wait()


def slow(seconds):
    def effect(request, normal, cleared):
        cleared.wait(seconds)
        return normal()

    return effect


def held(request, normal, cleared):
    """Answers as usual, but only once the fault is cleared."""
    cleared.wait()
    return normal()


def drip(request, normal, cleared):
    """A byte every 50 ms, so that no single read ever times out."""

    def pieces():
        while not cleared.wait(0.05):
            yield b" "

    return Reply(200, pieces())


def endless(request, normal, cleared):
    def pieces():
        yield b'{"stacks": [], "padding": "'
        while not cleared.is_set():
            yield b"x" * 65536

    return Reply(200, pieces())


def cut_json(request, normal, cleared):
    """A whole HTTP reply that holds half of the JSON."""
    reply = normal()
    body = reply.encoded()
    return Reply(reply.status, body[: len(body) // 2], reply.headers)


def cut_connection(request, normal, cleared):
    reply = normal()
    body = reply.encoded()
    return Reply(reply.status, iter([body[: len(body) // 2]]), reply.headers | {"Content-Length": len(body)})


def redirect(origin, code=307):
    return lambda request, *_: Reply(code, b"", {"Location": origin + request.path})


def rewrite(change):
    """Lets `change(body)` edit each good reply's JSON in place."""

    def effect(request, normal, cleared):
        reply = normal()
        if reply.status < 300:
            reply.body = json.loads(reply.encoded())
            change(reply.body)
        return reply

    return effect


def before(action):
    """Calls `action()` just before the normal answer."""

    def effect(request, normal, cleared):
        action()
        return normal()

    return effect


def ignore_marker(request, normal, cleared):
    """Page one again, which is what Heat answers to a marker that it does not know."""
    request.query.pop("marker", None)
    return normal()
