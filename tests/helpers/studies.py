"""Study files and a scheduler address for tests."""

import socket
from contextlib import contextmanager
from pathlib import Path

DECAY_EQUATIONS = "x' = -k*x\nx(0) = 1\nk = 1\nt_end = 1"

# PINN ignores `levels`, so its two grid points are one trial. 9 levels are too many for WNO on 64 points.
SMALL_STUDY = """
seeds = 2
steps = 30
[base]
system = "decay.ode"
points = 64
[vary]
model = ["pinn", "wno"]
levels = [1, 9]
"""


def write_study_file(text=SMALL_STUDY):
    """Write `text` to small.toml, and decay.ode beside it, in the working directory. Return the study's path."""
    Path("decay.ode").write_text(DECAY_EQUATIONS)
    Path("small.toml").write_text(text)
    return "small.toml"


@contextmanager
def reserve_closed_address():
    """Yield a loopback address that this process has bound without listening, so that connections are refused."""
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        host, port = reserved_socket.getsockname()
        yield f"{host}:{port}"
