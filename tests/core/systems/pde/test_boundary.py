"""The stored names of boundary types, and the handling of a repeated end point."""

import numpy as np
import pytest
import torch

from core.systems.pde.boundary import (
    count_distinct_points,
    drop_repeated_point,
    parse_boundary,
    restore_repeated_point,
    serialize_boundary,
)


@pytest.mark.parametrize(
    ("boundary", "stored_name"), [("periodic", "periodic"), ("repeated", "repeated"), ("nonperiodic", "walls")]
)
def test_serialize_boundary_uses_format_1_names(boundary, stored_name):
    assert serialize_boundary(boundary) == stored_name
    assert parse_boundary(stored_name) == boundary


@pytest.mark.parametrize("make_array", [np.array, torch.tensor])
@pytest.mark.parametrize(("boundary", "distinct_count"), [("periodic", 4), ("repeated", 3), ("nonperiodic", 4)])
def test_restore_repeated_point_inverts_drop(make_array, boundary, distinct_count):
    u = make_array([[1.0, 2.0, 3.0, 1.0]])
    period = drop_repeated_point(u, boundary)
    restored = restore_repeated_point(period, boundary)

    assert period.shape == (1, distinct_count)
    assert count_distinct_points(4, boundary) == distinct_count
    assert type(restored) is type(u)
    np.testing.assert_array_equal(restored, u)
