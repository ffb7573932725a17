"""The login and logout pages of `oplab serve`. Their redirects are relative, so they work under any proxy's prefix."""

import hmac
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urlsplit

import panel as pn
from panel.auth import BasicAuthProvider, BasicLoginHandler
from tornado.template import Template
from tornado.web import RequestHandler

from core.utils.files import read_web_asset
from dashboard.access_control import allow_websocket_origin
from dashboard.services.logins import LOGIN_COOKIE, end_login, has_login_ended

APP_URL = "./app"
LOGIN_URL = "./login"


class LoginHandler(BasicLoginHandler):
    """Shows the login form, and checks it against `pn.config.basic_auth`."""

    def get(self) -> None:
        self._write_form(username="", error_message="")

    def post(self) -> None:
        username = self.get_body_argument("username", "")
        password = self.get_body_argument("password", "", strip=False)
        if not _is_password_correct(username, password):
            self.set_status(HTTPStatus.UNAUTHORIZED)
            self._write_form(username=username, error_message="The user name or the password is wrong.")
            return

        self.set_current_user(username)

        # A proxy may replace the Host header, but the form's origin is the address that the browser shows.
        origin = self.request.headers.get("Origin", "")
        allow_websocket_origin(urlsplit(origin).netloc or self.request.host)

        _path, separator, query = self.get_query_argument("next", "").partition("?")
        self.redirect(APP_URL + separator + query)

    def _write_form(self, *, username: str, error_message: str) -> None:
        template = Template(read_web_asset("login.html"))
        self.write(template.generate(username=username, error_message=error_message))


class LogoutHandler(RequestHandler):
    """Ends the visitor's login, and with it their open tabs."""

    def get(self) -> None:
        if self.get_signed_cookie(LOGIN_COOKIE):
            end_login(self.cookies[LOGIN_COOKIE].value)

        self.clear_cookie(LOGIN_COOKIE)
        self.redirect(LOGIN_URL)


class LoginProvider(BasicAuthProvider):
    """Panel's password authentication, with the handlers above, and without the logins that have ended."""

    login_handler = LoginHandler
    logout_handler = LogoutHandler

    @property
    def get_user(self) -> Callable[[RequestHandler], str | None]:
        get_signed_user = super().get_user

        def get_active_user(handler: RequestHandler) -> str | None:
            if has_login_ended(handler.get_cookie(LOGIN_COOKIE)):
                return None

            # A browser sends its cookie to every port of a host, so this may not be the port of the login.
            username = get_signed_user(handler)
            if username:
                allow_websocket_origin(handler.request.host)
            return username

        return get_active_user


def _is_password_correct(username: str, password: str) -> bool:
    expected_password = pn.config.basic_auth.get(username)
    return expected_password is not None and hmac.compare_digest(password.encode(), expected_password.encode())
