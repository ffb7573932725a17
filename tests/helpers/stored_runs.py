"""The runs in tests/data that earlier releases stored."""

import json
import shutil
from pathlib import Path

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
# (format version, kind). The list is explicit, so that a missing directory fails its tests instead of skipping them.
STORED_RUNS = [(1, "fit"), (1, "family"), (1, "train"), (2, "fit"), (2, "family"), (2, "train")]


def get_stored_run_path(kind, format_version=1):
    """Return the directory of a stored run. Tests must not modify it."""
    return DATA_DIRECTORY / f"format-{format_version}" / kind


def copy_stored_run(kind, target, format_version=1):
    """Copy a stored run to the directory `target`, and return that path."""
    return shutil.copytree(get_stored_run_path(kind, format_version), Path(target))


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def update_json(path, **changes):
    """Replace top-level entries of the JSON object in the file at `path`."""
    path.write_text(json.dumps(read_json(path) | changes), encoding="utf-8")
