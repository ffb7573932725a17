"""`core.serve`, with its socket and its subprocess replaced by mocks so that nothing listens."""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

import core


@pytest.fixture(autouse=True)
def mocks(monkeypatch):
    socket_module = MagicMock()
    subprocess_module = MagicMock()
    monkeypatch.setattr("core.api.server.socket", socket_module)
    monkeypatch.setattr("core.api.server.subprocess", subprocess_module)
    return SimpleNamespace(create_server=socket_module.create_server, start_process=subprocess_module.Popen)


def get_server_arguments(mocks):
    process = mocks.start_process.return_value.__enter__.return_value
    (standard_input,) = process.communicate.call_args.args
    return json.loads(standard_input)


def test_serve_requires_login_on_non_loopback_address(mocks):
    with pytest.raises(core.InputError, match="set basic_auth"):
        core.serve(address="0.0.0.0")

    mocks.create_server.assert_not_called()
    mocks.start_process.assert_not_called()


def test_serve_uses_loopback_address_by_default(mocks):
    core.serve()

    assert get_server_arguments(mocks)["address"] == "127.0.0.1"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_serve_passes_content_of_login_file(mocks, encoding):
    Path("users.json").write_text('{"zoë": "sésame"}', encoding=encoding)

    core.serve(basic_auth="users.json")

    assert get_server_arguments(mocks)["logins"] == {"zoë": "sésame"}


@pytest.mark.parametrize(("prefix", "expected"), [("lab/", "/lab"), ("/", ""), ("/a/b", "/a/b")])
def test_serve_normalizes_prefix(mocks, prefix, expected):
    core.serve(prefix=prefix)

    assert get_server_arguments(mocks)["prefix"] == expected


def test_serve_rejects_url_as_prefix():
    with pytest.raises(core.InputError, match="prefix must be a URL path"):
        core.serve(prefix="https://example.org/lab")


@pytest.mark.parametrize("content", [None, "{}", '["guest"]', '{"guest": ""}', "guest"])
def test_serve_rejects_invalid_login_file(mocks, content):
    if content is not None:
        Path("users.json").write_text(content)

    with pytest.raises(core.InputError, match="basic_auth must be a JSON file"):
        core.serve(basic_auth="users.json")

    mocks.start_process.assert_not_called()


def test_serve_suggests_another_port_if_its_port_is_in_use(mocks):
    mocks.create_server.side_effect = [MagicMock(), OSError]

    with pytest.raises(core.InputError, match=r"port 5006 .* such as 5007"):
        core.serve()
