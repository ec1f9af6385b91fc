"""Headless Chromium, and a reverse proxy to put in front of the daemon."""

import contextlib
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from harness.product import PATIENCE, request

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
SHORT_PHONE = {"width": 390, "height": 720}
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "no chromium on PATH; run tests/install.d/50-browser.sh, or set CHROMIUM"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens an address in a new window, with Playwright's options for a context.

    The test fails on a script error, a breach of the Content-Security-Policy, a dialog or a request to another origin.
    """
    contexts, faults = [], []

    def open_page(url, **options):
        context = chromium.new_context(**{"viewport": DESKTOP} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE * 1000)
        page, port = context.new_page(), urlsplit(url).port
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: urlsplit(sent.url).port != port and faults.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def wait_refreshes(page, count=1):
    """Waits until the page has shown `count` replies that it asked for after this call."""
    # It asks again only after it has shown the last reply.
    for _ in range(count + 1):
        page.wait_for_event("request", lambda sent: sent.resource_type == "fetch")


def names(page):
    """The links to the stacks of a list."""
    return page.locator(".list .name .open")


def is_wider_than_window(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


@contextlib.contextmanager
def reverse_proxy(daemon, prefix):
    """Serves the daemon under `prefix`, which it strips. Gives its address, and the paths asked for outside it."""
    strays = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{prefix}/"):
                strays.append(self.path)
                return self.send_error(404)
            reply = request(daemon.url + self.path.removeprefix(prefix))
            with contextlib.suppress(ConnectionError):
                self.send_response_only(reply.status)
                for name, value in reply.headers.items():
                    if name.lower() not in ("connection", "transfer-encoding"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}", strays
        finally:
            server.shutdown()
