import pytest

from core.errors import SettingError
from core.utils.wavelet_levels import resolve_level_count


@pytest.mark.parametrize(("point_count", "periodic", "expected"), [(256, False, 3), (2**16, False, 8), (256, True, 1)])
def test_resolve_level_count_default(point_count, periodic, expected):
    assert resolve_level_count(point_count, "sym9", None, periodic=periodic) == expected


@pytest.mark.parametrize(
    ("point_count", "wavelet", "level_count", "periodic", "message"),
    [
        (256, "sym99", None, False, "Unknown wavelet 'sym99'"),
        (20, "sym9", None, False, "at least 34 points; got 20"),
        (33, "sym9", None, True, "an even number of points; got 33"),
        (256, "sym9", 4, False, "levels must be from 1 to 3 .* got 4"),
        (96, "sym9", 6, True, "levels must be from 1 to 5 .* got 6"),
    ],
)
def test_resolve_level_count_rejects_unsupported_values(point_count, wavelet, level_count, periodic, message):
    with pytest.raises(SettingError, match=message):
        resolve_level_count(point_count, wavelet, level_count, periodic=periodic)
