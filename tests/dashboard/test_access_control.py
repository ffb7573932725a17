"""The server without a login, which admits only the account that runs it."""

import http.client
import os
import socket
import sys
from http import HTTPStatus
from types import SimpleNamespace
from urllib.parse import urlsplit

import panel as pn
import pytest

from dashboard import access_control
from tests.helpers.browser import LOOPBACK_ADDRESS, BrowserTab
from tests.helpers.proxy import start_forwarder

# An address that is reserved for documentation. It is only ever sent as text.
REMOTE_ADDRESS = "192.0.2.7"
NOBODY_USER_ID = 65_534
WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": "13",
}


def create_socket_as(user_id):
    """Return a socket that belongs to the account `user_id`."""
    os.seteuid(user_id)
    try:
        return socket.socket()
    finally:
        os.seteuid(0)


def send_request(server, path, *, headers=None, client_socket=None):
    """Return the status and the body of the response."""
    port = urlsplit(server.url).port
    connection = http.client.HTTPConnection(LOOPBACK_ADDRESS, port)
    with client_socket or socket.socket() as connection.sock:
        connection.sock.connect((LOOPBACK_ADDRESS, port))
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_is_owner_request_rejects_remote_address():
    connection_socket = SimpleNamespace(getpeername=lambda: (REMOTE_ADDRESS, 40_000))
    connection = SimpleNamespace(stream=SimpleNamespace(socket=connection_socket))
    request = SimpleNamespace(headers={}, host_name="localhost", server_connection=connection)

    assert not access_control.is_owner_request(request)


@pytest.mark.parametrize("headers", [{"X-Forwarded-For": REMOTE_ADDRESS}, {"Host": "localhost.example.org"}])
def test_app_refuses_proxy_and_foreign_host_name(server, headers):
    _, body = send_request(server, "/app", headers=headers)

    assert "closed to other accounts and machines" in body


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="Only root can act as a second account.")
@pytest.mark.parametrize(("path", "headers"), [("/app", {}), ("/app/autoload.js", {}), ("/app/ws", WEBSOCKET_HEADERS)])
def test_app_refuses_another_account(server, path, headers):
    owner_status, _ = send_request(server, "/app")
    status, _ = send_request(server, path, headers=headers, client_socket=create_socket_as(NOBODY_USER_ID))

    assert owner_status == HTTPStatus.OK
    assert status == HTTPStatus.FORBIDDEN


def test_app_works_through_tunnel_on_another_port(browser, server):
    with start_forwarder(urlsplit(server.url).port) as port:
        tab = BrowserTab(browser, f"http://localhost:{port}/app")
        line_labels = tab.get_line_labels("trajectories")
        logout_count = tab.page.get_by_role("button", name="Log out").count()
        tab.page.close()

    assert "Reference" in line_labels
    assert logout_count == 0


@pytest.mark.parametrize("file_exists", [True, False])
def test_authorize_request_requires_login_file_of_panel_serve(tmp_path, file_exists):
    path = tmp_path / "users.json"
    if file_exists:
        path.write_text('{"guest": "open sesame"}')

    with pn.config.set(basic_auth=str(path)):
        assert access_control._authorize_request(None) is file_exists
