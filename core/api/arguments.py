"""Convert the arguments of an exported function to a settings object."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from core.settings import Settings
from core.tracking.run_format import ARRAY_FILE
from core.utils.files import PathLike

AnySettingsT = TypeVar("AnySettingsT", bound=Settings)

Names = str | Sequence[str]  # A comma-separated setting, such as "u,v" or ["u", "v"].


def build_settings(
    settings_class: type[AnySettingsT], arguments: Mapping[str, Any], **overrides: object
) -> AnySettingsT:
    """Build settings from the arguments of the same names.

    Args:
        settings_class: The class to instantiate.
        arguments: The caller's `locals()`, which must include every setting of the class. Other names are ignored.
        **overrides: Values to use instead of those in `arguments`.

    Returns:
        The validated settings. None stands for the default of a dictionary setting, which is empty.

    Raises:
        SettingError: If a value is invalid.
    """
    values: dict[str, object] = {}
    for name, declaration in settings_class.get_declarations().items():
        value = overrides.get(name, arguments[name])
        if isinstance(value, Mapping):
            values[name] = dict(value)
        elif value is not None or not isinstance(declaration.default, dict):
            values[name] = value
    return settings_class(**values)


def split_data_argument(data: PathLike | np.ndarray) -> tuple[PathLike, np.ndarray | None]:
    """Return the value of the `data` setting, and the trajectories if `data` is an array instead of a name or path."""
    if isinstance(data, str | os.PathLike):
        return data, None
    return ARRAY_FILE, np.asarray(data)
