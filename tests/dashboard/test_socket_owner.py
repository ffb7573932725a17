import os
import socket

import pytest

from dashboard.services.socket_owner import can_find_socket_owner, find_socket_owner, parse_ip_address

pytestmark = pytest.mark.skipif(not can_find_socket_owner(), reason="Only Linux lists the owners of sockets.")


# An IPv6 socket that connects to a mapped address is listed in the IPv6 table.
@pytest.mark.parametrize("target_address", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_find_socket_owner_finds_only_open_sockets(target_address):
    address = parse_ip_address(target_address)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server_port = listener.getsockname()[1]
        with socket.create_connection((target_address, server_port)) as client:
            endpoints = [(address, client.getsockname()[1]), (address, server_port)]
            assert find_socket_owner(*endpoints) == os.geteuid()

        assert find_socket_owner(*endpoints) is None
