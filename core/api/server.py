"""Start the dashboard's server."""

import contextlib
import json
import os
import re
import socket
import subprocess
from pathlib import Path
from typing import Any

from core.errors import SettingError
from core.utils.files import PathLike
from core.utils.resources import build_module_command

DEFAULT_PORT = 5006
MAX_PORT = 65_535
DEFAULT_ADDRESS = "127.0.0.1"
LOOPBACK_ADDRESSES = (DEFAULT_ADDRESS, "localhost")
ALL_INTERFACES = "0.0.0.0"
PREFIX_PATTERN = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)


def serve(
    port: int = DEFAULT_PORT,
    *,
    address: str = DEFAULT_ADDRESS,
    basic_auth: PathLike | None = None,
    prefix: str = "",
    data: PathLike | None = None,
) -> None:
    """Serve the dashboard until Ctrl-C.

    Args:
        port: The TCP port.
        address: The address to listen on. The default accepts connections from this computer only; an address that
            other machines can reach requires `basic_auth`.
        basic_auth: A JSON file that maps user names to passwords, such as `{"name": "password"}`. It is read once.
        prefix: A path that precedes every URL, such as `/lab`, for a proxy that passes its own prefix on.
        data: A directory of trajectory files that the pages may read.

    Returns:
        None, once the server has exited.

    Raises:
        InputError: If an argument is invalid, or the port is in use.

    Example:
        >>> core.serve(8080, data="trajectories")
    """
    _validate_arguments(port, address, basic_auth, data)
    logins = None if basic_auth is None else _read_logins(Path(basic_auth))
    path_prefix = _normalize_prefix(prefix)
    _check_port_available(address, port)

    environment = dict(os.environ)
    if data:
        environment["OPLAB_DATA"] = str(Path(data).absolute())

    host = socket.gethostname() if address == ALL_INTERFACES else address
    print(f"Operator Lab is at http://{host}:{port}{path_prefix}/app", flush=True)
    _run_server({"address": address, "port": port, "prefix": path_prefix, "logins": logins}, environment)


def _validate_arguments(port: int, address: str, basic_auth: PathLike | None, data: PathLike | None) -> None:
    if not (isinstance(port, int) and 1 <= port <= MAX_PORT):
        raise SettingError("$port must be an integer from 1 to {maximum:,}; got {port!r}.", maximum=MAX_PORT, port=port)

    if address not in LOOPBACK_ADDRESSES and basic_auth is None:
        raise SettingError(
            "$address {address!r} accepts connections from other machines, so it requires a login; "
            "set $basic_auth to a JSON file of user names and passwords.",
            address=address,
        )

    if data is not None and not Path(data).is_dir():
        raise SettingError("$data must be an existing directory; got {path!r}. Check the path.", path=str(data))


def _read_logins(path: Path) -> dict[str, str]:
    """Return the passwords by user name. There must be at least one, and neither may be empty."""
    try:
        logins = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise _make_login_file_error(path, str(error)) from None

    if not isinstance(logins, dict) or not logins:
        raise _make_login_file_error(path, "it holds no login")

    for username, password in logins.items():
        if not username or not password or not isinstance(password, str):
            raise _make_login_file_error(path, f"the login {username!r} needs a name and a password, both in quotes")
    return logins


def _make_login_file_error(path: Path, cause: str) -> SettingError:
    return SettingError(
        '$basic_auth must be a JSON file of logins, such as {{"name": "password"}}; got {path!r}: {cause}.',
        path=str(path),
        cause=cause,
    )


def _normalize_prefix(prefix: str) -> str:
    """Return `prefix` with a leading slash and no trailing one, or an empty string."""
    path = f"/{prefix.strip('/')}".rstrip("/")
    if not PREFIX_PATTERN.fullmatch(path):
        raise SettingError("$prefix must be a URL path, such as /lab; got {prefix!r}.", prefix=prefix)
    return path


def _check_port_available(address: str, port: int) -> None:
    try:
        socket.create_server((address, 0)).close()
    except OSError:
        raise SettingError(
            "$address must be a name or an IPv4 address of this machine; got {address!r}.", address=address
        ) from None

    try:
        socket.create_server((address, port)).close()
    except OSError:
        raise SettingError(
            "$port {port} of {address} is in use or not permitted; choose another, such as {next_port}.",
            port=port,
            address=address,
            next_port=port + 1,
        ) from None


def _run_server(arguments: dict[str, Any], environment: dict[str, str]) -> None:
    """Run `dashboard.server` with `arguments`, until it exits or this process is interrupted."""
    command = build_module_command("dashboard.server")
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, text=True) as server,
        contextlib.suppress(KeyboardInterrupt),
    ):
        try:
            server.communicate(json.dumps(arguments))
        finally:
            server.terminate()
