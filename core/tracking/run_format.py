"""The stored format of a run directory: its version, its file names and the content of status.json.

Every name and key here is on users' disks. Changing one requires a migration in `core.tracking.migrations`.
"""

import json
from collections.abc import Mapping
from enum import StrEnum
from numbers import Real
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from core.utils.files import write_text_atomically

FORMAT_VERSION = 2

SETTINGS_FILE = "settings.json"  # The format version, the kind, the creation time and the settings.
STATUS_FILE = "status.json"  # A `StatusRecord`.
LOG_FILE = "log.jsonl"  # Metrics against training time, one JSON object per line.
STATE_FILE = "state.safetensors"  # The checkpoint.
SNAPSHOT_FILE = "snapshot.npz"  # The latest arrays for plots.
TRACEBACK_FILE = "traceback.txt"  # Written if the run fails with an unexpected exception.
EQUATIONS_FILE = "equations.ode"  # A copy of the run's ODE system.
ARRAY_FILE = "data.npy"  # Training data that was passed as an array.
FINGERPRINTS_FILE = "fingerprints.json"  # The digest of each data file.

RUN_FILES = (
    SETTINGS_FILE,
    STATUS_FILE,
    LOG_FILE,
    STATE_FILE,
    SNAPSHOT_FILE,
    TRACEBACK_FILE,
    EQUATIONS_FILE,
    ARRAY_FILE,
    FINGERPRINTS_FILE,
)

# Coordination files, beside those of `core.utils.locks`. They have no suffix, which excludes them from archives.
STOP_FILE = "stop"  # Asks the process that trains the run to stop.
TICKET_FILE = "ticket"  # Marks the run as queued, and holds the number of cores that it may use.

RECORD_VALUE_TYPES = {"seconds": Real, "steps": int, "metrics": dict, "message": str, "budget": dict, "progress": Real}

Metrics = dict[str, Any]


class RunStatus(StrEnum):
    """The state of a run. A member prints, compares and serializes as its string."""

    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    NOT_CONVERGED = "not converged"
    DIVERGED = "diverged"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"  # Never stored: it is reported for an active run that has no process.
    FAILED = "failed"

    def __repr__(self) -> str:
        return repr(self.value)


ACTIVE_STATUSES = frozenset({RunStatus.QUEUED, RunStatus.RUNNING})
RESUMABLE_STATUSES = frozenset({RunStatus.STOPPED, RunStatus.INTERRUPTED, RunStatus.FAILED})
PENDING_STATUSES = ACTIVE_STATUSES | RESUMABLE_STATUSES  # Part of the budget is left.
UNSUCCESSFUL_STATUSES = frozenset({RunStatus.FAILED, RunStatus.DIVERGED, RunStatus.NOT_CONVERGED})


class StatusRecord(TypedDict):
    """The content of status.json."""

    status: RunStatus
    seconds: float  # Training time so far.
    steps: int  # Training steps so far.
    parameters: int | None  # The model's parameter count, once it is built.
    metrics: Metrics  # The final metrics; empty during training.
    message: str
    budget: dict[str, Any]  # "seconds" and "steps"; once training starts, also "after_seconds" and "after_steps".
    progress: float  # The fraction of the budget that is used.
    earlier_budgets: NotRequired[list[dict[str, Any]]]  # Those that a resume replaced, each also with "completed".
    latest: NotRequired[Metrics]  # The most recent value of each logged metric.
    data: NotRequired[dict[str, str]]  # What was inferred about a data file.


class StatusUpdate(TypedDict, total=False):
    """Any subset of the keys of `StatusRecord`."""

    status: RunStatus
    seconds: float
    steps: int
    parameters: int | None
    metrics: Metrics
    message: str
    budget: dict[str, Any]
    progress: float
    earlier_budgets: list[dict[str, Any]]
    latest: Metrics
    data: dict[str, str]


def make_initial_record(seconds: float | None, steps: int | None) -> StatusRecord:
    """Return the status record of a new run with a budget of `seconds` or `steps`."""
    return {
        "status": RunStatus.QUEUED,
        "seconds": 0.0,
        "steps": 0,
        "parameters": None,
        "metrics": {},
        "message": "",
        "budget": {"seconds": seconds, "steps": steps},
        "progress": 0.0,
    }


def parse_status_record(stored: Any) -> StatusRecord:
    """Convert the JSON content of status.json to a `StatusRecord`, or raise a `ValueError` if it is malformed."""
    if not isinstance(stored, dict) or not stored.keys() >= StatusRecord.__required_keys__:
        raise ValueError("a required key of the status record is missing")

    for key, value_type in RECORD_VALUE_TYPES.items():
        if not isinstance(stored[key], value_type):
            raise ValueError(f"invalid {key} {stored[key]!r}")
    if not stored["budget"].keys() >= {"seconds", "steps"}:
        raise ValueError("a required key of the budget is missing")
    return cast(StatusRecord, stored | {"status": RunStatus(stored["status"])})


def format_log_entry(entry: Metrics) -> str:
    """Return the line of log.jsonl for `entry`."""
    return json.dumps(entry) + "\n"


def parse_log_entry(line: bytes) -> Metrics | None:
    """Parse one line of log.jsonl, or return None if it is truncated or damaged."""
    try:
        entry = json.loads(line)
    except ValueError:
        return None

    is_complete = isinstance(entry, dict) and "seconds" in entry and "steps" in entry
    return entry if is_complete else None


def write_json(path: Path, content: Mapping[str, Any], *, flush: bool = True) -> None:
    """Write `content` atomically, as strict JSON: NaN and infinity raise a `ValueError`."""
    text = json.dumps(content, indent=1, allow_nan=False)
    write_text_atomically(path, text + "\n", flush=flush)
