"""What the process of a study and a Dask worker exchange about one run. They share no disk, only the scheduler."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import core
from core.tracking.run_format import LOG_FILE, SNAPSHOT_FILE, STATE_FILE, STATUS_FILE, TRACEBACK_FILE

if TYPE_CHECKING:
    from distributed import Client

METADATA_NAMESPACE = "operator-lab"
VERSION_LENGTH = 12

# The status is read after the checkpoint, so that it is never the older of the two, as after a kill.
OUTPUT_FILES = (STATE_FILE, LOG_FILE, SNAPSHOT_FILE, TRACEBACK_FILE, STATUS_FILE)

FileContents = dict[str, bytes]  # By file name.


def _compute_source_version() -> str:
    """Return a digest of this package's source, which also tells apart two commits with one version number."""
    package_directory = Path(core.__file__).parent
    names = sorted(path.relative_to(package_directory).as_posix() for path in package_directory.rglob("*.py"))

    digest = hashlib.sha256()
    for name in names:
        source = (package_directory / name).read_text(encoding="utf-8")  # Text mode normalizes the line endings.
        digest.update(json.dumps([name, source]).encode())
    return digest.hexdigest()[:VERSION_LENGTH]


SOURCE_VERSION = _compute_source_version()


class Channel:
    """The entries of one run in the scheduler's metadata, which outlive a worker.

    | Entry | Writer | Value |
    |---|---|---|
    | "outputs" | Both | The latest `OUTPUT_FILES`, from which a worker resumes |
    | "revision" | Worker | Changes with "outputs", and is set once a worker has started the run |
    | "data_name" | Study | The name of the data file that the settings refer to, if any |
    | "request" | Worker | The name of a data file, and the offset of the chunk that it waits for |
    | "chunk" | Study | That request, and the chunk's content |
    | "stop" | Study | True once the run should stop |

    Args:
        client: The connection to the scheduler.
        name: Unique to one submission of the run.
    """

    def __init__(self, client: "Client", name: str) -> None:
        self._client = client
        self.name = name

    def read_entry(self, key: str) -> Any:
        """Return the value of an entry, or None if it is not set."""
        return self._client.get_metadata([METADATA_NAMESPACE, self.name, key], default=None)

    def write_entry(self, key: str, value: object) -> None:
        """Replace the value of an entry."""
        self._client.set_metadata([METADATA_NAMESPACE, self.name, key], value)

    def clear_entries(self) -> None:
        """Free the scheduler's memory of every entry."""
        self._client.set_metadata([METADATA_NAMESPACE, self.name], {})


def read_files(directory: Path, file_names: Iterable[str]) -> FileContents:
    """Return the content of those of `file_names` that exist in `directory`, read in that order."""
    paths = [directory / file_name for file_name in file_names]
    return {path.name: path.read_bytes() for path in paths if path.exists()}
