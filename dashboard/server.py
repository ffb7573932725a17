"""The process behind `oplab serve`. It reads its arguments from standard input, which other accounts cannot see."""

import json
import secrets
import sys
from pathlib import Path
from typing import Any

import panel as pn
from panel.io.application import build_applications
from panel.io.server import Server, get_static_routes

from dashboard.login import LoginProvider

APP_PATH = Path(__file__).with_name("app.py")


def run_server(*, address: str, port: int, prefix: str, logins: dict[str, str] | None) -> None:
    """Serve the dashboard until this process is interrupted.

    Args:
        address: The address to listen on.
        port: The TCP port.
        prefix: The path that precedes every URL, such as `/lab`, or an empty string.
        logins: The passwords by user name, or None to admit only the account that runs the server.
    """
    login_options: dict[str, Any] = {}
    if logins is not None:
        pn.config.basic_auth = logins
        pn.config.cookie_secret = secrets.token_urlsafe()
        login_options = {
            "auth_provider": LoginProvider(),
            "cookie_secret": pn.config.cookie_secret,
            "use_xheaders": True,  # Behind a TLS proxy, this marks the login cookie as secure.
        }

    # A server from `pn.serve` takes a proxy's prefix for a move of the page, and then misdirects its stylesheets.
    server = Server(
        build_applications({"app": APP_PATH}),
        address=address,
        port=port,
        prefix=prefix,
        extra_patterns=get_static_routes({}),
        **login_options,
    )
    server.run_until_shutdown()


if __name__ == "__main__":
    run_server(**json.load(sys.stdin))
