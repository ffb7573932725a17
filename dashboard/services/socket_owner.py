"""Find the account that owns a local TCP socket, in the tables of the Linux kernel."""

import ipaddress
import platform
import struct
import sys
from pathlib import Path

SOCKET_TABLE_PATTERN = "tcp*"
SOCKET_TABLE_DIRECTORY = Path("/proc/net")
ESTABLISHED_STATE = "01"

IpAddress = ipaddress.IPv4Address | ipaddress.IPv6Address
Endpoint = tuple[IpAddress, int]


def can_find_socket_owner() -> bool:
    """Return whether a browser's sockets are in the kernel's tables. Under WSL, the browser runs in Windows."""
    return sys.platform == "linux" and "microsoft" not in platform.release().lower()


def parse_ip_address(address: str | bytes) -> IpAddress:
    """Parse a textual or packed address. An IPv4 address that is mapped into IPv6 is returned as IPv4."""
    ip_address = ipaddress.ip_address(address)
    if isinstance(ip_address, ipaddress.IPv6Address) and ip_address.ipv4_mapped:
        return ip_address.ipv4_mapped
    return ip_address


def find_socket_owner(local_endpoint: Endpoint, remote_endpoint: Endpoint) -> int | None:
    """Return the user ID of the established socket with these endpoints, or None if there is no such socket."""
    for table_path in SOCKET_TABLE_DIRECTORY.glob(SOCKET_TABLE_PATTERN):
        rows = table_path.read_text().splitlines()[1:]
        for row in rows:
            _slot, local_text, remote_text, state, _queues, _timer, _retransmits, user_id, *_rest = row.split()

            # The kernel lists a closed socket under user ID 0, whoever owned it.
            if state != ESTABLISHED_STATE:
                continue
            if _parse_endpoint(local_text) == local_endpoint and _parse_endpoint(remote_text) == remote_endpoint:
                return int(user_id)
    return None


def _parse_endpoint(text: str) -> Endpoint:
    """Parse `ADDRESS:PORT` in hexadecimal, where the address is printed as 32-bit words in the host's byte order."""
    address_text, port_text = text.split(":")
    words = struct.iter_unpack(">I", bytes.fromhex(address_text))
    packed_address = b"".join(struct.pack("=I", *word) for word in words)
    return parse_ip_address(packed_address), int(port_text, 16)
