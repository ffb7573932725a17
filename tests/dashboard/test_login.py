"""`oplab serve` with a login, reached directly and through a TLS proxy."""

import shutil
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import BrowserTab, start_server
from tests.helpers.proxy import start_forwarder

LOGIN = ("guest", "open sesame")
SERVER_PREFIX = "/lab"


@pytest.fixture(scope="module")
def login_server(tmp_path_factory):
    """The port of a server whose login file had a byte-order mark, and was deleted once the server ran."""
    directory = tmp_path_factory.mktemp("login")
    login_path = directory / "users.json"
    login_path.write_text('{"guest": "open sesame"}', encoding="utf-8-sig")
    command = [sys.executable, "-m", "core.cli", "serve", "--basic-auth", login_path, "--prefix", SERVER_PREFIX]

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("OPLAB_HOME", str(directory))
        with start_server(directory / "server.log", command) as server:
            login_path.unlink()
            yield urlsplit(server.url).port, login_path


@pytest.fixture
def tls_context(tmp_path):
    """A server's TLS context with a self-signed certificate."""
    if not shutil.which("openssl"):
        pytest.skip("The certificate is made with openssl.")

    path = tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*command, "-keyout", path, "-out", path], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_login_page_rejects_path_of_login_file_as_password(browser, login_server):
    port, login_path = login_server
    username = '"><b>guest'
    requested_hosts = set()

    with browser.new_page() as page:
        page.on("request", lambda request: requested_hosts.add(urlsplit(request.url).hostname))
        page.goto(f"http://localhost:{port}{SERVER_PREFIX}/app")
        page.get_by_label("User name").fill(username)
        page.get_by_label("Password").fill(str(login_path))
        page.keyboard.press("Enter")

        expect(page.get_by_role("alert")).to_contain_text("is wrong")
        expect(page.get_by_role("heading")).to_have_text("Operator Lab")
        expect(page.get_by_label("User name")).to_have_value(username)

    assert requested_hosts == {"localhost"}


def test_logout_ends_only_that_visitors_tabs_behind_tls_proxy(browser, login_server, tls_context):
    server_port, _ = login_server

    with (
        start_forwarder(server_port, stripped_prefix="/proxy", tls_context=tls_context) as proxy_port,
        browser.new_context(ignore_https_errors=True) as visitor,
        browser.new_context() as other_visitor,
    ):
        url = f"https://localhost:{proxy_port}/proxy{SERVER_PREFIX}/app"
        first_tab = BrowserTab(visitor, url, "system=mpf", login=LOGIN)
        assert "system=mpf" in first_tab.page.url
        assert first_tab.errors == []

        second_tab = BrowserTab(visitor, url)
        other_url = f"http://127.0.0.1:{server_port}{SERVER_PREFIX}"
        other_visitor.request.post(f"{other_url}/login", form={"username": LOGIN[0], "password": LOGIN[1]})
        first_tab.click_button("Log out")

        expect(first_tab.page.get_by_label("Password")).to_be_visible()
        expect(second_tab.page.get_by_label("Password")).to_be_visible()
        assert other_visitor.request.get(f"{other_url}/app").url == f"{other_url}/app"
