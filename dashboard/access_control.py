"""Access control. `panel serve` listens on every interface, and every user can train, upload and delete runs.

With a login, Panel authenticates each request. Without one, only the account that runs the server is admitted.
"""

import os
import re
import socket
from pathlib import Path
from typing import Any

import panel as pn
from bokeh.settings import settings as bokeh_settings
from tornado.httputil import HTTPServerRequest

from core.utils.files import get_bundled_directory
from dashboard.services.logins import LOGIN_COOKIE, has_login_ended
from dashboard.services.socket_owner import Endpoint, can_find_socket_owner, find_socket_owner, parse_ip_address

PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-Ip")
LOOPBACK_HOST_PATTERN = re.compile(r"([\w-]+\.)*localhost|127(\.\d+){3}|0\.0\.0\.0")
DEFAULT_HTTP_PORT = 80
REFUSAL_PAGE_PATH = get_bundled_directory("assets") / "web" / "access_denied.html"


def authorize_session() -> bool:
    """Return whether the current session may show the dashboard. If not, Panel responds with a refusal."""
    if pn.state.curdoc is None or pn.state.curdoc.session_context is None:
        return True  # The app is not being served.

    _configure_panel()
    if has_login_ended(pn.state.cookies.get(LOGIN_COOKIE)):
        pn.config.authorize_callback = lambda _user: f".{pn.state.curdoc.session_context.logout_url}"
        return False

    if not _authorize_request(None):
        pn.config.authorize_callback = lambda _user: False
        return False
    return True


def is_login_required() -> bool:
    """Return whether Panel authenticates each user before it runs the app."""
    has_auth_provider = bool(pn.config.basic_auth or pn.config.oauth_provider)
    return has_auth_provider and not pn.config.oauth_optional


def is_owner_request(request: HTTPServerRequest) -> bool:
    """Return whether `request` comes from the account that runs the server, directly or through its SSH tunnel."""
    # A request that a proxy forwarded counts as remote, even though its address is the loopback address.
    if any(header.title() in PROXY_HEADERS for header in request.headers):
        return False

    # Another site can resolve its own name to the loopback address, and so use the owner's browser.
    is_local_name = request.host_name == socket.gethostname().lower()
    if not is_local_name and not LOOPBACK_HOST_PATTERN.fullmatch(request.host_name):
        return False

    connection_socket = request.server_connection.stream.socket  # type: ignore[attr-defined]
    client_endpoint = _parse_socket_address(connection_socket.getpeername())
    client_address, _client_port = client_endpoint
    if not client_address.is_loopback:
        return False
    if not can_find_socket_owner():
        return True

    server_endpoint = _parse_socket_address(connection_socket.getsockname())
    return find_socket_owner(client_endpoint, server_endpoint) == os.geteuid()  # type: ignore[attr-defined]


def allow_websocket_origin(host: str) -> None:
    """Let pages that were loaded from `host`, a name with an optional port, open the dashboard's WebSocket."""
    origin = host.lower()
    if ":" not in origin:
        origin += f":{DEFAULT_HTTP_PORT}"  # To Bokeh, a name without a port stands for every port.

    origins = {*bokeh_settings.allowed_ws_origin(), origin}
    bokeh_settings.allowed_ws_origin.set_value(sorted(origins))


def _configure_panel() -> None:
    """Set the refusal page, and have Panel check requests that join an existing session too."""
    # A plain assignment would apply to the current session only.
    object.__setattr__(pn.config, "auth_template", str(REFUSAL_PAGE_PATH))
    if not is_login_required():
        object.__setattr__(pn.config, "authorize_callback", _authorize_request)


def _authorize_request(_user: dict[str, Any] | None) -> bool:
    """Return whether the current request is admitted. An admitted owner may use any port, as a tunnel requires."""
    if is_login_required():
        return not _is_login_file_missing()

    request = pn.state.curdoc.session_context.request
    if not is_owner_request(request):
        return False

    allow_websocket_origin(request.host)
    return True


def _is_login_file_missing() -> bool:
    """Return whether the file of `panel serve --basic-auth` is gone. Panel then accepts its path as the password."""
    logins = pn.config.basic_auth
    return isinstance(logins, str) and logins.endswith(".json") and not Path(logins).is_file()


def _parse_socket_address(socket_address: tuple[Any, ...]) -> Endpoint:
    host, port, *_ipv6_fields = socket_address
    return parse_ip_address(host), port
