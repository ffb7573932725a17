import zipfile
from pathlib import Path

import pytest

import core
from core.tracking import locations
from core.tracking.store import write_archive
from tests.helpers.stored_runs import copy_stored_run

SHIPPED_RUN_NAMES = [
    "brusselator-family",
    "brusselator-fit",
    "brusselator-hidden-mono",
    "brusselator-hidden-stack",
    "brusselator-hidden-unet",
    "brusselator-long-fit",
    "brusselator-mawno",
    "brusselator-wno",
    "goodwin-fit",
    "ks-coarse-mono",
    "ks-coarse-unet",
    "ks-fno",
    "ks-mono",
    "ks-shallow-mono",
    "ks-shallow-stack",
    "ks-shallow-unet",
    "ks-tied-fno",
    "ks-unet",
    "ks-unet-stack",
    "mpf-fit",
]


@pytest.fixture
def shipped_copy(tmp_path, monkeypatch):
    """A run in a temporary directory of shipped runs, so that a broken guard cannot modify checkpoints/."""
    shipped_directory = tmp_path / "checkpoints"
    monkeypatch.setattr(locations, "get_shipped_runs_directory", lambda: shipped_directory)
    return core.show(copy_stored_run("fit", shipped_directory / "example"))


def test_shipped_runs_are_listed_as_shipped():
    assert sorted(run.name for run in core.runs() if run.is_shipped) == SHIPPED_RUN_NAMES


@pytest.mark.parametrize("name", SHIPPED_RUN_NAMES)
def test_shipped_run_loads_model(name):
    run = core.show(name)
    parameter_count = sum(parameter.numel() for parameter in run.model.parameters())
    assert parameter_count == run.summary()["parameters"]


def test_delete_rejects_shipped_run(shipped_copy):
    with pytest.raises(core.InputError, match="is shipped"):
        shipped_copy.delete()
    assert shipped_copy.state_path.exists()


def test_rename_rejects_shipped_run(shipped_copy):
    with pytest.raises(core.InputError, match="is shipped"):
        shipped_copy.rename("other")
    assert shipped_copy.state_path.exists()


def test_resume_rejects_shipped_run(shipped_copy):
    with pytest.raises(core.InputError, match="is shipped"):
        core.resume(shipped_copy, steps=1, progress=False)
    assert shipped_copy.summary()["steps"] == 5


def test_archived_run_opens_without_original_equations(write_equations):
    equations_path = write_equations("x' = -x", "x(0) = 1", "t_end = 1")
    run = core.fit(equations_path, steps=50, progress=False)
    expected_metrics = run.metrics
    with Path("run.zip").open("wb") as file:
        write_archive([run], file)

    equations_path.unlink()
    run.delete()
    with zipfile.ZipFile("run.zip") as archive:
        archive.extractall("elsewhere")
    assert core.evaluate(f"elsewhere/{run.name}").metrics == pytest.approx(expected_metrics, rel=1e-3)
