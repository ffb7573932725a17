"""The stored format: runs of earlier releases open and resume, and new runs have the same keys."""

import json

import numpy as np
import pytest
from safetensors import safe_open

import core
from core.execution.launch import create_run
from core.tracking.run_format import ARRAY_FILE, FORMAT_VERSION, SETTINGS_FILE, STATUS_FILE, RunStatus
from tests.helpers.stored_runs import (
    DATA_DIRECTORY,
    STORED_RUNS,
    copy_stored_run,
    get_stored_run_path,
    read_json,
    update_json,
)

COMPARED_METRICS = {"fit": "relative_l2", "family": "relative_l2", "train": "one_step_error"}
FORMAT_1_RESUMED_ERROR = 0.080369  # Of the stored "train" run after 30 more steps, by the code of format 1.


@pytest.fixture(params=STORED_RUNS, ids=lambda stored: f"format-{stored[0]}-{stored[1]}")
def stored_run(request):
    format_version, kind = request.param
    return core.show(copy_stored_run(kind, "stored", format_version))


def collect_key_paths(value, prefix=""):
    """Return the path of every key in nested JSON, such as "/budget/steps". List indices are omitted."""
    paths = set()
    if isinstance(value, dict):
        for key, item in value.items():
            paths.add(f"{prefix}/{key}")
            paths |= collect_key_paths(item, f"{prefix}/{key}")
    elif isinstance(value, list):
        for item in value:
            paths |= collect_key_paths(item, prefix)
    return paths


def read_outline_keys(run):
    with safe_open(run.state_path, "pt") as file:
        return collect_key_paths(json.loads(file.metadata()["outline"]))


def read_status_keys(run):
    """Return the key paths of status.json, except for the entries of "latest", which depend on timing."""
    record = read_json(run.folder / STATUS_FILE)
    record["latest"] = {}
    return collect_key_paths(record)


def test_stored_runs_are_all_listed():
    listed_paths = {get_stored_run_path(kind, format_version) for format_version, kind in STORED_RUNS}
    assert set(DATA_DIRECTORY.glob("format-*/*")) == listed_paths


def test_stored_run_reproduces_metrics_and_resumes(stored_run):
    metric = COMPARED_METRICS[stored_run.kind]
    assert core.evaluate(stored_run).metrics[metric] == pytest.approx(stored_run.metrics[metric], rel=1e-4)

    step_count = stored_run.summary()["steps"]
    resumed = core.resume(stored_run, steps=2, progress=False)
    assert resumed.status != "failed"
    assert resumed.summary()["steps"] == step_count + 2


def test_format_1_stepper_resumes_as_its_release_did():
    resumed = core.resume(copy_stored_run("train", "stored"), steps=30, progress=False)
    assert resumed.metrics["one_step_error"] == pytest.approx(FORMAT_1_RESUMED_ERROR, rel=1e-3)


@pytest.mark.parametrize("kind", COMPARED_METRICS)
def test_new_run_has_stored_keys(kind, small_family_config):
    expected = core.show(copy_stored_run(kind, "stored", FORMAT_VERSION))
    array_path = expected.folder / ARRAY_FILE
    array = np.load(array_path) if array_path.exists() else None
    run = core.resume(create_run(expected.typed_settings, array=array), progress=False)

    expected_manifest = read_json(expected.folder / SETTINGS_FILE)
    assert collect_key_paths(read_json(run.folder / SETTINGS_FILE)) == collect_key_paths(expected_manifest)
    assert read_status_keys(run) == read_status_keys(expected)
    assert run.snapshot().keys() == expected.snapshot().keys()
    assert read_outline_keys(run) == read_outline_keys(expected)


def test_newer_format_is_rejected(stored_run):
    update_json(stored_run.folder / SETTINGS_FILE, format=99)
    with pytest.raises(core.InputError, match="newer format"):
        core.show(stored_run.folder)


def test_unknown_kind_is_reported_as_newer():
    directory = copy_stored_run("fit", "stored")
    update_json(directory / SETTINGS_FILE, kind="forecast")
    with pytest.raises(core.InputError, match="kind 'forecast', which requires a newer release"):
        core.show(directory)


def test_unknown_setting_is_reported_as_newer(stored_run):
    update_json(stored_run.folder / SETTINGS_FILE, settings=stored_run.settings | {"momentum": 0.9})
    with pytest.raises(core.InputError, match="setting 'momentum', which requires a newer release"):
        core.show(stored_run.folder)


def test_run_status_behaves_as_string():
    status = RunStatus.NOT_CONVERGED
    assert status == "not converged"
    assert f"{status}" == "not converged"
    assert repr(status) == "'not converged'"
    assert json.dumps(status) == '"not converged"'
