"""Display text for the properties that are read or inferred from a file."""

from collections.abc import Iterable, Mapping, Sequence

from core.data.datasets.partition import Partition
from core.data.datasets.trajectory_group import TrajectoryGroup
from core.data.splits import SPLITS
from core.systems.pde.boundary import NONPERIODIC, PERIODIC, REPEATED, Boundary

BOUNDARY_DESCRIPTIONS: dict[Boundary, str] = {
    PERIODIC: "yes",
    REPEATED: "yes, and the last point repeats the first",
    NONPERIODIC: "no, so it is padded",
}


def format_spacing(spacings: Mapping[str, float | None], log_stds: Sequence[float]) -> str:
    """Format the steps that are known, by axis letter. `log_stds` are the variations of the first two."""
    log_stds_by_letter = dict(zip(spacings, log_stds))

    entries = []
    for letter, step in spacings.items():
        if step is None:
            continue
        log_std = log_stds_by_letter.get(letter)
        variation = f" ± {log_std:.0%}" if log_std else ""
        entries.append(f"d{letter} = {step:g}{variation}")

    text = ", ".join(entries)
    if any(log_stds):
        text += "; the model is conditioned on it"
    return text


def format_parameters(group: TrajectoryGroup, names: Iterable[str]) -> str:
    """Format the range of each of the parameters `names` in `group`."""
    entries = []
    for name in names:
        values = group.parameters[name][group.valid_rows]
        entries.append(f"{name} from {values.min():.4g} to {values.max():.4g}")
    return f"{', '.join(entries)}; the model is conditioned on {'it' if len(entries) == 1 else 'them'}"


def format_unused_arrays(groups: Iterable[TrajectoryGroup], parameter_names: Sequence[str]) -> str:
    """List every array that is neither a field, a coordinate nor one of `parameter_names`, with the reason."""
    reasons: dict[str, str] = {}
    for group in groups:
        for name, reason in group.unused.items():
            reasons.setdefault(name, reason)

        for name, all_values in group.parameters.items():
            values = all_values[group.valid_rows]
            is_constant = values.min() == values.max()
            if name not in parameter_names:
                reasons.setdefault(name, f"constant, {values[0]:g}" if is_constant else "not conditioned on")
    return ", ".join(f"{name} ({reason})" for name, reason in reasons.items())


def format_split_sizes(partitions: Mapping[str, Partition]) -> str:
    """Format the size of each split, with the sibling file from which it comes, and the number of failed solves."""
    training_partition = partitions["train"]
    is_split_in_time = len(training_partition.frames) < training_partition.group.frame_count
    if is_split_in_time:
        sizes = [len(partitions[split].frames) for split in SPLITS]
        unit = "frames, in time"
    else:
        sizes = [len(partitions[split].rows) for split in SPLITS]
        unit = "trajectories"

    training_size, validation_size, test_size = sizes
    text = f"{training_size:,} training, {validation_size:,} validation and {test_size:,} test {unit}"

    groups = dict.fromkeys(partitions[split].group for split in SPLITS)
    sibling_names = [group.file_name for group in groups if group.file_name != training_partition.group.file_name]
    if sibling_names:
        text += f", with {' and '.join(sibling_names)}"

    failed_count = sum(group.failed_row_count for group in groups)
    if failed_count:
        text += f"; {failed_count} failed solves are excluded"
    return text
