"""A forwarder on the loopback interface, which acts as an SSH tunnel or as a reverse proxy."""

import contextlib
import re
import select
import socket
import socketserver
import threading

from tests.helpers.browser import LOOPBACK_ADDRESS

BUFFER_SIZE = 2**16
REQUEST_LINE_PATTERN = re.compile(rb"(GET|POST) /")
HOST_HEADER_PATTERN = re.compile(rb"\r\nHost: [^\r]*")


@contextlib.contextmanager
def start_forwarder(target_port, *, stripped_prefix=None, tls_context=None):
    """Forward a free port to `target_port`, and yield it.

    Args:
        target_port: The server's port on the loopback interface.
        stripped_prefix: If given, remove it from each request's path and replace the Host header, as nginx does.
        tls_context: If given, the `ssl.SSLContext` with which to terminate TLS.
    """

    def rewrite_request(data):
        if stripped_prefix is None or not REQUEST_LINE_PATTERN.match(data):
            return data
        data = data.replace(f" {stripped_prefix}/".encode(), b" /", 1)
        headers = f"\r\nHost: {LOOPBACK_ADDRESS}:{target_port}\r\nX-Forwarded-Proto: https"
        return HOST_HEADER_PATTERN.sub(headers.encode(), data, count=1)

    def handle_connection(client, _address, _server):
        with contextlib.suppress(OSError), socket.create_connection((LOOPBACK_ADDRESS, target_port)) as target:
            if tls_context:
                client = tls_context.wrap_socket(client, server_side=True)
            with client:
                _relay(client, target, rewrite_request)

    with socketserver.ThreadingTCPServer((LOOPBACK_ADDRESS, 0), handle_connection) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _relay(client, target, rewrite_request):
    """Copy data in both directions until either side closes its connection."""
    while True:
        readable_sockets, _, _ = select.select([client, target], [], [])
        source = readable_sockets[0]
        data = source.recv(BUFFER_SIZE)
        if not data:
            return
        if source is client:
            target.sendall(rewrite_request(data))
        else:
            client.sendall(data)
