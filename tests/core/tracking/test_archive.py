"""Importing an archive of runs."""

import zipfile
from pathlib import Path

import pytest

import core
from core.tracking.archive import import_archive
from core.tracking.store import write_archive
from tests.helpers.stored_runs import get_stored_run_path

ARCHIVE_PATH = Path("runs.zip")


def write_stored_runs(replacements):
    """Archive the stored runs "train" and "fit". `replacements` has other content by entry, or None to omit one."""
    entries = {}
    for kind in ("train", "fit"):
        for path in get_stored_run_path(kind).iterdir():
            entries[f"{kind}/{path.name}"] = path.read_bytes()

    with zipfile.ZipFile(ARCHIVE_PATH, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (entries | replacements).items():
            if content is not None:
                archive.writestr(name, content)


def assert_import_fails(home_directory, expected_message):
    with pytest.raises(core.InputError, match=expected_message):
        import_archive(ARCHIVE_PATH, "runs.zip")
    assert list(home_directory.rglob("*")) == [home_directory / "runs"]


def test_import_archive_copies_runs_under_unused_names():
    original = core.show("mpf-fit")
    with ARCHIVE_PATH.open("wb") as file:
        write_archive([original], file)

    runs = import_archive(ARCHIVE_PATH, "runs.zip") + import_archive(ARCHIVE_PATH, "runs.zip")

    assert [run.name for run in runs] == ["mpf-fit-2", "mpf-fit-3"]
    for path in original.list_files():
        assert (runs[0].folder / path.name).read_bytes() == path.read_bytes()


def test_import_archive_ignores_files_outside_run_format():
    write_stored_runs({"fit/ticket": "1", "fit/notes.txt": "", "__MACOSX/fit/._settings.json": ""})

    _, run = import_archive(ARCHIVE_PATH, "runs.zip")

    assert {path.name for path in run.folder.iterdir()} == {path.name for path in get_stored_run_path("fit").iterdir()}


@pytest.mark.parametrize("content", [None, "{"], ids=["missing", "damaged"])
@pytest.mark.parametrize("file_name", ["settings.json", "status.json", "equations.ode", "state.safetensors"])
def test_import_archive_adds_no_run_if_one_is_incomplete(home_directory, file_name, content):
    write_stored_runs({f"fit/{file_name}": content})
    assert_import_fails(home_directory, f"runs.zip was not imported. fit/{file_name} is missing or damaged")


@pytest.mark.parametrize(
    ("replacements", "expected_message"),
    [
        ({"../status.json": "{}"}, "outside the archive"),
        ({"<b>/status.json": "{}"}, "Invalid run name"),
        ({"fit/settings.json": '{"format": 99}'}, "newer format"),
        ({"fit/settings.json": None, "train/settings.json": None}, "contains no run"),
        ({"fit/snapshot.npz": "{"}, "fit/snapshot.npz is missing or damaged"),
        ({"train/data.npy": None}, "train/data.npy is missing or damaged"),
    ],
)
def test_import_archive_rejects_invalid_content(home_directory, replacements, expected_message):
    write_stored_runs(replacements)
    assert_import_fails(home_directory, expected_message)


@pytest.mark.parametrize("is_truncated", [True, False], ids=["truncated", "corrupt"])
def test_import_archive_rejects_damaged_zip(home_directory, is_truncated):
    write_stored_runs({})
    content = bytearray(ARCHIVE_PATH.read_bytes())
    middle = len(content) // 2
    content[middle] ^= 0xFF
    ARCHIVE_PATH.write_bytes(content[:middle] if is_truncated else content)

    assert_import_fails(home_directory, "not a zip archive, or is damaged")
