"""Open the dataset that settings describe: a built-in equation, a file or an array."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from core import registry
from core.data.datasets.base import Dataset
from core.data.datasets.simulated import SimulatedDataset
from core.data.io.paths import find_dataset_files, find_sibling_files, is_training_file
from core.data.splits import DEFAULT_SPLIT_RATIO
from core.errors import SettingError, make_unknown_name_error
from core.settings import split_names
from core.tasks.pde_stepper.settings import FORMAT_1_READER, TrainSettings

if TYPE_CHECKING:
    from core.data.datasets.file import FileDataset

FILE_ONLY_SETTINGS = ("axes", "periodic", "symmetries", "split", "condition_on")
NO_PARAMETERS = "none"  # The value of `condition_on` for an unconditioned model.


def is_simulated(settings: TrainSettings) -> bool:
    """Return whether `settings.data` names a registered equation, as opposed to a file."""
    return settings.data in registry.EQUATIONS


def list_data_files(settings: TrainSettings, base_directory: Path = Path()) -> list[Path]:
    """Return the files that `open_dataset` reads: none for an equation, and otherwise the named file first."""
    if is_simulated(settings):
        return []
    include_siblings = settings.split is None and settings.reader != FORMAT_1_READER
    return find_dataset_files(base_directory / settings.data, include_siblings=include_siblings)


def resolve_split(settings: TrainSettings) -> str | None:
    """Return the setting `split`, spelled out for a training file without siblings, so that later ones are not read."""
    path = Path(settings.data)
    if settings.split is None and is_training_file(path) and not find_sibling_files(path):
        return DEFAULT_SPLIT_RATIO
    return settings.split


def open_dataset(
    settings: TrainSettings,
    *,
    base_directory: Path = Path(),
    test_only: bool = False,
    array: np.ndarray | None = None,
) -> Dataset:
    """Open `settings.data`, with the settings `fields`, `grid` and `noise` applied.

    Args:
        settings: The source of the data, and how to read it.
        base_directory: The directory against which a relative path is resolved.
        test_only: Put all trajectories of a file in the test split.
        array: Trajectories to use instead of the file's content.

    Raises:
        InputError: If the data cannot be read, or has two spatial dimensions.
    """
    if is_simulated(settings):
        return apply_degradation(_open_simulated_dataset(settings), settings)

    dataset = open_file_dataset(settings, base_directory=base_directory, test_only=test_only, array=array)
    return apply_degradation(dataset, settings)


def apply_degradation(dataset: Dataset, settings: TrainSettings) -> Dataset:
    """Return `dataset` with the settings `fields`, `grid` and `noise` applied."""
    field_names = split_names(settings.fields)
    keeps_all_fields = not field_names or field_names == dataset.field_names
    if keeps_all_fields and not settings.grid and not settings.noise:
        return dataset

    from core.data.datasets.transforms import DegradedDataset

    return DegradedDataset(dataset, field_names=field_names, point_count=settings.grid, noise=settings.noise)


def _open_simulated_dataset(settings: TrainSettings) -> Dataset:
    for name in FILE_ONLY_SETTINGS:
        value = getattr(settings, name)
        if value not in (None, "auto"):
            template = "$" + name + " applies to files only, and {data} is built in; got {value!r}. Omit it."
            raise SettingError(template, data=settings.data, value=value)

    return SimulatedDataset(settings.data, settings.parameters)


def open_file_dataset(
    settings: TrainSettings,
    *,
    base_directory: Path = Path(),
    test_only: bool = False,
    array: np.ndarray | None = None,
    allow_2d: bool = False,
) -> "FileDataset":
    """Open a file or an array as `open_dataset` does, but without degradation, and with `allow_2d` in 2D too."""
    from core.data.datasets.file import DatasetOverrides, FileDataset  # Imports h5py.

    path = Path(settings.data)
    is_bare_name = not path.suffix and len(path.parts) <= 1
    if is_bare_name and not (base_directory / path).exists():
        raise make_unknown_name_error("equation", settings.data, registry.EQUATIONS)
    if settings.parameters:
        raise SettingError(
            "The parameters of a trajectory file cannot be set; got {names}. Omit $parameters.",
            names=", ".join(settings.parameters),
        )

    overrides = DatasetOverrides(
        dt=settings.data_dt,
        fallback_dt=settings.dt,
        axes=settings.axes,
        field_names=tuple(split_names(settings.fields)),
        periodic=settings.periodic,
        symmetries=settings.symmetries,
        split=settings.split,
        parameter_names=_parse_parameter_names(settings.condition_on),
        is_format_1=settings.reader == FORMAT_1_READER,
    )
    source = base_directory / path if array is None else array
    return FileDataset(source, overrides, test_only=test_only, allow_2d=allow_2d)


def _parse_parameter_names(condition_on: str | None) -> tuple[str, ...] | None:
    names = tuple(dict.fromkeys(split_names(condition_on)))
    if names == (NO_PARAMETERS,):
        return ()
    return names or None
