"""The logins that have ended. A login is one browser's signed cookie, which all of its tabs share."""

LOGIN_COOKIE = "user"

_ended_logins: set[str] = set()


def end_login(cookie_value: str) -> None:
    """Revoke the login whose cookie is `cookie_value`, for as long as the server runs."""
    _ended_logins.add(cookie_value)


def has_login_ended(cookie_value: str | None) -> bool:
    """Return whether the login whose cookie is `cookie_value` has been revoked."""
    return cookie_value in _ended_logins
