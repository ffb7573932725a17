"""The wavelets and decomposition levels that a grid supports. No torch is imported, so validation is fast."""

import pywt

from core.errors import SettingError, make_invalid_choice_error

WAVELETS: list[str] = pywt.wavelist(kind="discrete")
PAPER_LEVEL_COUNT = 8  # The depth of the transform in the MAWNO paper.


def get_max_level_count(point_count: int, wavelet: str, *, periodic: bool = False) -> int:
    """Return the largest number of levels of a discrete wavelet transform of `point_count` samples.

    Args:
        point_count: The length of the signal.
        wavelet: One of `WAVELETS`.
        periodic: Whether the transform is periodized, in which case 2^levels must divide `point_count`.

    Raises:
        SettingError: If `wavelet` is unknown.
    """
    if wavelet not in WAVELETS:
        raise make_invalid_choice_error("wavelet", wavelet, WAVELETS)

    if periodic:
        largest_power_of_two_divisor = point_count & -point_count
        return largest_power_of_two_divisor.bit_length() - 1
    return pywt.dwt_max_level(point_count, wavelet)


def get_min_point_count(wavelet: str, level_count: int) -> int:
    """Return the length of the shortest non-periodic signal that has `level_count` levels of `wavelet`."""
    return (pywt.Wavelet(wavelet).dec_len - 1) * 2**level_count


def resolve_level_count(point_count: int, wavelet: str, level_count: int | None, *, periodic: bool = False) -> int:
    """Validate `level_count` for a grid, or choose the default.

    Args:
        point_count: The length of the signal.
        wavelet: One of `WAVELETS`.
        level_count: The requested number of levels. None selects 1 on a periodic grid, and otherwise as many as
            the grid supports, up to `PAPER_LEVEL_COUNT`.
        periodic: Whether the transform is periodized.

    Raises:
        SettingError: If `wavelet` is unknown, or the grid does not support the number of levels.
    """
    max_level_count = get_max_level_count(point_count, wavelet, periodic=periodic)
    if max_level_count < 1:
        raise _make_unsupported_grid_error(point_count, wavelet, periodic)

    if level_count is None:
        return 1 if periodic else min(max_level_count, PAPER_LEVEL_COUNT)

    if not 1 <= level_count <= max_level_count:
        raise SettingError(
            "$levels must be from 1 to {maximum} for $wavelet {wavelet!r} on {point_count} points; got {value}. "
            "Use fewer levels, more points or a shorter wavelet.",
            maximum=max_level_count,
            wavelet=wavelet,
            point_count=point_count,
            value=level_count,
        )
    return level_count


def _make_unsupported_grid_error(point_count: int, wavelet: str, periodic: bool) -> SettingError:
    requirement = "an even number of" if periodic else f"at least {get_min_point_count(wavelet, 1)}"

    return SettingError(
        "$wavelet {wavelet!r} requires {requirement} points; got {point_count}.",
        wavelet=wavelet,
        requirement=requirement,
        point_count=point_count,
    )
