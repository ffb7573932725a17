"""The format-independent result of reading a file: fields with named axes, coordinates and parameters, per split."""

from dataclasses import dataclass, field

import numpy as np

from core.data.io.array_names import is_attribute
from core.data.io.lazy_array import LazyArray
from core.systems.pde.base import Symmetries


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file.

    Attributes:
        file_name: The name for error messages.
        field_names: The arrays to use as fields; all, if empty.
        axes: The value of the setting `axes`, if it is set.
        overrides_times: Whether the user gives the time between frames, so that stored times need not be valid.
    """

    file_name: str
    field_names: tuple[str, ...] = ()
    axes: str | None = None
    overrides_times: bool = False


@dataclass
class ArrayInventory:
    """The arrays of one split that are not identified yet.

    Attributes:
        arrays: The arrays, by path.
        unused: For each array that is left out, the reason.
    """

    arrays: dict[str, LazyArray]
    unused: dict[str, str] = field(default_factory=dict)

    def discard_array(self, path: str, reason: str) -> None:
        """Remove an array, and list it in `unused` unless it is only an attribute."""
        del self.arrays[path]
        if not is_attribute(path):
            self.unused[path] = reason


@dataclass
class ArrayGroup:
    """What a file stores for one split. All arrays but the fields are float64.

    Attributes:
        fields: Arrays by name, each with its `axes`. They have equal sizes along all axes but the field axis.
        coordinates: Those of "t", "x" and "y" that are stored, of shape (1, values) or (trajectories, values).
        spacings: Those of "t", "x" and "y" whose step is stored, of shape (1,) or (trajectories,).
        parameters: Other numbers by name, of shape (1,) or (trajectories,).
        unused: For each other array, the reason why it is left out.
    """

    fields: dict[str, LazyArray]
    coordinates: dict[str, np.ndarray] = field(default_factory=dict)
    spacings: dict[str, np.ndarray] = field(default_factory=dict)
    parameters: dict[str, np.ndarray] = field(default_factory=dict)
    unused: dict[str, str] = field(default_factory=dict)


@dataclass
class FileContents:
    """What a file contains.

    Attributes:
        format_name: The display name of the format.
        groups: The arrays by split, in the order of `SPLITS`. A file without splits has only "train".
        symmetries: The symmetries that the file declares, if any.
    """

    format_name: str
    groups: dict[str, ArrayGroup]
    symmetries: Symmetries | None = None
