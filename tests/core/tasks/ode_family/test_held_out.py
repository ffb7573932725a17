"""A family's errors are meaningful only if its training, validation and test values are distinct."""

import itertools

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from core.execution.launch import create_run
from core.execution.runner import execute_run
from core.systems.ode.catalog import load_system
from core.tasks.ode_family.members import Family
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.ode_family.sizes import FAMILY_SIZES
from core.tasks.ode_family.task import FamilyTask
from core.tasks.ode_family.tracing import MemberTracer

# Far above rounding, so that a member that is recomputed or slightly perturbed still counts as the same member.
MIN_SEPARATION = 1e-4


def assert_sets_are_separated(points_by_set):
    for first_name, second_name in itertools.combinations(points_by_set, 2):
        distance = cdist(points_by_set[first_name], points_by_set[second_name]).min()
        assert distance > MIN_SEPARATION, f"{first_name} and {second_name} are only {distance:g} apart"


@pytest.mark.parametrize("ranges", [{"B": (2.5, 6)}, {"A": (1, 2), "B": (2.5, 6)}], ids=["one value", "two values"])
def test_held_out_coordinates_are_separated_from_training_grid_and_each_other(ranges):
    family = Family(load_system("brusselator"), ranges, 25)

    assert_sets_are_separated(
        {
            "training": family.make_training_coordinates(FAMILY_SIZES[len(ranges)].member_count),
            "validation": family.make_held_out_coordinates("valid"),
            "test": family.make_held_out_coordinates("test"),
        }
    )


def test_family_task_evaluates_on_held_out_values(write_equations, small_family_config, monkeypatch):
    training_values = []

    def make_recording_tracer(*, member, **keywords):
        training_values.append([member.constants["k"]])
        return MemberTracer(member=member, **keywords)

    monkeypatch.setattr("core.tasks.ode_family.data.MemberTracer", make_recording_tracer)
    path = write_equations("x' = -k*x", "k = 1", "x(0) = 1", "t_end = 2")
    run = create_run(FamilySettings(system=path, vary={"k": (1, 3)}, steps=1, blocks=1, points=64, device="cpu"))

    preview = FamilyTask(run, torch.device("cpu")).evaluate_preview()
    with run.acquire_lock():
        execute_run(run)

    assert_sets_are_separated(
        {
            "training": np.array(training_values),
            "validation": preview.arrays["values"],
            "test": run.snapshot()["values"],
        }
    )
