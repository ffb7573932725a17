"""Scoring a stored stepper on another file."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import core
from tests.helpers.layouts import make_positions, make_times, make_waves
from tests.helpers.steppers import train_stepper

T = make_times(8)
X = make_positions(32)
TRAINING_FIELDS = {"h": 5 + make_waves(12, 8), "q": make_waves(12, 8, seed=1)}
OTHER_FIELDS = {"h": 5 + make_waves(3, 8, seed=2), "q": make_waves(3, 8, seed=3)}


def write_file(fields, *, x=X, file_name="other.npz"):
    np.savez(file_name, **fields, t=T, x=x)
    return file_name


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run on the fields h and q, whose training file no longer exists."""
    directory = tmp_path_factory.mktemp("evaluation")
    path = write_file(TRAINING_FIELDS, file_name=directory / "waves.npz")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPLAB_HOME", str(directory))
        trained_run = train_stepper(path, size=1000, depth=1)
    path.unlink()
    return trained_run


def test_evaluate_matches_fields_by_name(run):
    expected = core.evaluate(run, data=write_file(OTHER_FIELDS))
    reordered_fields = {"p": OTHER_FIELDS["q"] ** 2, "q": OTHER_FIELDS["q"], "h": OTHER_FIELDS["h"]}

    assert core.evaluate(run, data=write_file(reordered_fields)).metrics == expected.metrics
    assert "training data" not in expected.summary()["message"]


def test_evaluate_requires_fields_for_other_names(run):
    expected = core.evaluate(run, data=write_file(OTHER_FIELDS)).metrics
    file_name = write_file({"flux": OTHER_FIELDS["q"], "depth": OTHER_FIELDS["h"]})

    with pytest.raises(core.InputError, match="expects the fields h, q"):
        core.evaluate(run, data=file_name)
    assert core.evaluate(run, data=file_name, fields="depth,flux").metrics == expected


def test_evaluate_refuses_other_domain_length(run):
    with pytest.raises(core.InputError, match=r"length 1, but .* length 2"):
        core.evaluate(run, data=write_file(OTHER_FIELDS, x=2 * X))


def test_evaluate_refuses_other_domain_length_for_shipped_run():
    core.generate("ks", parameters={"L": 40}, trajectories=1, t_end=1, out="short.h5", progress=False)
    with pytest.raises(core.InputError, match="length 40"):
        core.evaluate("ks-mono", data="short.h5")


def test_evaluate_accepts_coarser_grid_on_same_domain(run):
    coarse_fields = {name: u[..., ::2] for name, u in OTHER_FIELDS.items()}
    assert core.evaluate(run, data=write_file(coarse_fields, x=X[::2])).metrics["trajectories"] == 3


def test_evaluate_reports_training_trajectories(run):
    mixed_fields = {
        name: np.concatenate([u, TRAINING_FIELDS[name][8:]]).astype("f4") for name, u in OTHER_FIELDS.items()
    }
    message = core.evaluate(run, data=write_file(mixed_fields)).summary()["message"]
    assert "training data: 2 of the 7" in message


def test_generate_draws_and_records_new_seed(run_cli):
    command = "generate burgers --trajectories 1 --t-end 0.2 --json --out"
    seeds = [json.loads(run_cli(f"{command} {name}")[1])["seed"] for name in ("a.h5", "b.h5")]

    repeated = core.generate("burgers", trajectories=1, t_end=0.2, seed=seeds[0], progress=False)
    with h5py.File("a.h5") as first_file, h5py.File("b.h5") as second_file:
        assert first_file.attrs["seed"] == seeds[0]
        np.testing.assert_array_equal(first_file["train/pde_2-256"], repeated)
        assert not np.allclose(second_file["train/pde_2-256"], repeated)


def test_resume_ignores_sibling_that_appeared_after_training():
    run = train_stepper(write_file(TRAINING_FIELDS, file_name="a_train.npz"), size=1000, depth=1)
    Path(write_file(OTHER_FIELDS)).rename("a_test.npz")
    assert core.resume(run, steps=1, progress=False).metrics["trajectories"] == 1
