import os
from pathlib import Path

import pytest

from core.utils import files


def test_write_atomically_retries_while_reader_holds_file(monkeypatch):
    """Windows denies replacing a file that another process has open."""
    replace = Path.replace
    denied_targets = []

    def deny_first_replace(source, target):
        if not denied_targets:
            denied_targets.append(target)
            raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", deny_first_replace)
    files.write_text_atomically(Path("status.json"), "new")
    assert denied_targets == [Path("status.json")]
    assert Path("status.json").read_text() == "new"


def test_write_atomically_keeps_old_content_on_error(tmp_path):
    path = tmp_path / "status.json"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), files.write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise ZeroDivisionError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_remove_temporary_files_keeps_other_files(tmp_path):
    kept_paths = {tmp_path / "status.json", tmp_path / ".notes"}
    temporary_paths = {files.make_temporary_path(tmp_path / "status.json"), tmp_path / ".tmpAb3xYz"}
    for path in kept_paths | temporary_paths:
        path.touch()

    files.remove_temporary_files(tmp_path)
    assert set(tmp_path.iterdir()) == kept_paths


def test_write_atomically_flushes_before_rename(monkeypatch):
    path = Path("status.json")
    path.write_text("old")
    contents_at_flush = []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: contents_at_flush.append((os.read(descriptor, 9), path.read_bytes()))
    )

    files.write_text_atomically(path, "new")

    assert contents_at_flush == [(b"new", b"old")]
