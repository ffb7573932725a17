"""Open a file for a stored stepper that was not trained on it, and check that the two belong together."""

import math
import re

from core.data.datasets.base import Dataset
from core.errors import InputError, SettingError
from core.operators.stepper_config import StepperConfig
from core.tasks.base import EvaluationFile
from core.tasks.pde_stepper import scoring
from core.tasks.pde_stepper.data import NO_PARAMETERS, open_dataset
from core.tasks.pde_stepper.data_signature import DataSignature, measure_domain_length
from core.tasks.pde_stepper.model_config import ModelConfig
from core.tasks.pde_stepper.settings import CURRENT_READER, TrainSettings
from core.tracking.checkpoint import load_model_config
from core.tracking.fingerprints import has_usable_data
from core.tracking.run import Run

LENGTH_TOLERANCE = 2e-3
GENERIC_FIELD_NAME = re.compile(r"(?:u|uu|usol|tensor|data|arr_)\d*")  # Those that a format gives to any field.


def open_evaluation_file(run: Run, config: StepperConfig, file: EvaluationFile) -> tuple[Dataset, str]:
    """Open the last group of `file` as the test split, with the fields and the parameters of the run's model.

    Args:
        run: A trained time stepper.
        config: The configuration of its model.
        file: The file, and how to read it.

    Returns:
        The dataset, and a warning if its scored trajectories include training data, or else "".

    Raises:
        InputError: If the file has other fields, boundary or domain length, or lacks a parameter.
    """
    run_settings = run.get_settings(TrainSettings)
    settings = run_settings.replace(
        data=file.path.absolute(),
        data_dt=file.data_dt,
        axes=file.axes,
        fields=file.fields,
        parameters={},
        symmetries=None,
        split=None,
        condition_on=config.parameter_names or NO_PARAMETERS,
        reader=CURRENT_READER,
    )
    signature = _load_signature(run)
    try:
        dataset = _open_matching_fields(run.name, settings, signature)
    except SettingError as error:
        if "condition_on" not in error.setting_names:
            raise
        raise InputError(
            f"Parameter mismatch: run {run.name!r} is conditioned on {', '.join(config.parameter_names)}, "
            f"which {file.path.name} must store, once or for each trajectory."
        ) from error

    scoring.check_dataset_compatibility(run.name, config, dataset)
    if signature is None:
        return dataset, ""

    _, dx_log_std = config.spacing_log_std
    if signature.length is not None and dataset.has_known_length and not dx_log_std:
        _check_domain_length(run.name, signature.length, dataset)
    return dataset, _describe_overlap(signature, dataset)


def _load_signature(run: Run) -> DataSignature | None:
    """Return the stored signature. For a checkpoint without one, describe the run's data, if that still exists."""
    signature = ModelConfig.from_dict(load_model_config(run.state_path)).data_signature
    if signature is not None:
        return signature
    if not has_usable_data(run):
        return None

    settings = run.get_settings(TrainSettings)
    return DataSignature.from_dataset(open_dataset(settings, base_directory=run.folder), settings.trajectories)


def _open_matching_fields(run_name: str, settings: TrainSettings, signature: DataSignature | None) -> Dataset:
    """Select the fields that the user names, or else those with the model's names, or else unnamed ones in order."""
    if settings.fields or signature is None:
        return open_dataset(settings, test_only=True)

    expected_names = signature.field_names
    try:
        return open_dataset(settings.replace(fields=expected_names), test_only=True)
    except SettingError as error:
        if "fields" not in error.setting_names:
            raise

    dataset = open_dataset(settings, test_only=True)
    is_single_unnamed_field = len(expected_names) == 1 and _are_generic(expected_names)
    if len(expected_names) == dataset.field_count and (is_single_unnamed_field or _are_generic(dataset.field_names)):
        return dataset

    raise SettingError(
        "Field mismatch: run {run_name!r} expects the fields {expected}, but data {name!r} has {actual}. "
        "Set $fields to the corresponding ones, in that order.",
        run_name=run_name,
        expected=", ".join(expected_names),
        name=dataset.name,
        actual=", ".join(dataset.field_names),
    )


def _are_generic(field_names: list[str]) -> bool:
    return all(GENERIC_FIELD_NAME.fullmatch(name) for name in field_names)


def _check_domain_length(run_name: str, expected_length: float, dataset: Dataset) -> None:
    length = measure_domain_length(dataset)
    # Some writers include both ends of a period in x, although their points do not.
    span = length * (dataset.point_count - 1) / dataset.point_count
    if not any(math.isclose(value, expected_length, rel_tol=LENGTH_TOLERANCE) for value in (length, span)):
        raise InputError(
            f"Domain mismatch: run {run_name!r} was trained on a domain of length {expected_length:.6g}, but data "
            f"{dataset.name!r} has the length {length:.6g}. Train a model on that domain."
        )


def _describe_overlap(signature: DataSignature, dataset: Dataset) -> str:
    if not signature.digests:
        return ""

    training_digests = set(signature.digests)
    digests = dataset.compute_digests("test", scoring.get_test_indices(dataset))
    overlap_count = sum(digest in training_digests for digest in digests)
    if overlap_count == 0:
        return ""
    return (
        f"{dataset.name} holds the run's training data: {overlap_count} of the {len(digests)} scored trajectories "
        "were trained on, so these are not test scores."
    )
