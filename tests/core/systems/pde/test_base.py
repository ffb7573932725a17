"""The stored form of `Symmetries`."""

from core.systems.pde import Symmetries


def test_symmetries_stored_keys():
    symmetries = Symmetries(shift=True, reflection=-1, conserves_mean=True)
    stored = {"shift": True, "reflection": -1, "conserves_mean": True}

    assert symmetries.to_dict() == stored
    assert Symmetries.from_dict(stored) == symmetries


def test_symmetries_from_dict_assumes_no_missing_key():
    assert Symmetries.from_dict({}) == Symmetries()
