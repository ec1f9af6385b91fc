"""A private certificate authority, and TLS in front of a lab's plain port."""

import contextlib
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from urllib.parse import urlsplit

import pytest


class Authority:
    def __init__(self, folder):
        self.folder, self.servers = folder, []
        self.file, self._key = self._make("authority", "-addext", "keyUsage=keyCertSign")

    def _make(self, name, *options):
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-subj", f"/CN={name}", "-days", "90", "-out", certificate, "-keyout", key, *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

    def issue(self, name, valid_for="IP:127.0.0.1"):
        """Returns the files of the certificate and of its key."""
        extensions = ["-addext", f"subjectAltName={valid_for}", "-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, "-CA", self.file, "-CAkey", self._key, *extensions)

    def front(self, url, valid_for="IP:127.0.0.1", ask_client=False):
        """Returns the https origin of a new server that passes everything on to `url`'s port."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(f"server-{len(self.servers)}", valid_for))
        if ask_client:
            context.load_verify_locations(self.file)
            context.verify_mode = ssl.CERT_REQUIRED

        def relay(client, *_):
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(client, server_side=True) as secure,
                socket.create_connection(("127.0.0.1", urlsplit(url).port)) as plain,
            ):
                while True:
                    for source in select.select([secure, plain], [], [])[0]:
                        if not (data := source.recv(65536)):
                            secure.unwrap()
                            return
                        (plain if source is secure else secure).sendall(data)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.servers.append(server)
        return f"https://127.0.0.1:{server.server_address[1]}"


@pytest.fixture
def lab_authority(tmp_path):
    authority = Authority(tmp_path)
    yield authority
    for server in authority.servers:
        server.shutdown()
        server.server_close()
