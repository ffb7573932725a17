"""Export a stepper as a `torch.export` program, which loads without this package."""

from pathlib import Path

import torch

from core.operators.stepper import Stepper
from core.utils.files import write_atomically

EXAMPLE_BATCH_SIZE = 2  # Tracing would take a size of 1 as a constant.


def export_stepper(model: Stepper, path: Path) -> None:
    """Write the program of `model` to `path` atomically.

    The program maps frames of shape (batch, history, fields, points) to the next frame, (batch, fields, points), on
    the grid of the training data. They are float32, unless the data exceeds its range. A conditioned model has a
    second input of shape (batch, columns), in the data's units: dt and dx if either varied, and then the parameters.
    """
    config = model.config
    dtype = torch.float32 if config.fits_float32_range else torch.float64
    frames = torch.zeros(EXAMPLE_BATCH_SIZE, config.history, config.field_count, config.data_point_count, dtype=dtype)
    inputs: tuple[torch.Tensor, ...] = (frames,)

    example_row = [scale.low for scale in config.parameter_scales]
    if any(config.spacing_log_std):
        example_row = config.typical_spacing + example_row
    if example_row:
        inputs = (frames, torch.tensor([example_row] * EXAMPLE_BATCH_SIZE, dtype=dtype))

    batch_axis = {0: torch.export.Dim.DYNAMIC}
    module = _PhysicalUnitStepper(model).eval().requires_grad_(False)
    program = torch.export.export(module, inputs, dynamic_shapes=[batch_axis] * len(inputs))

    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        torch.export.save(program, file)


class _PhysicalUnitStepper(torch.nn.Module):
    """A stepper whose second input has only the columns that apply, with dt and dx in the data's units."""

    def __init__(self, stepper: Stepper) -> None:
        super().__init__()
        self.stepper = stepper

    def forward(self, frames: torch.Tensor, parameters: torch.Tensor | None = None) -> torch.Tensor:
        if parameters is None:
            return self.stepper(frames)

        config = self.stepper.config
        parameters = parameters.double()
        if any(config.spacing_log_std):
            units = parameters.new_tensor(config.typical_spacing + [1.0] * len(config.parameter_scales))
            return self.stepper(frames, parameters / units)

        relative_spacing = parameters.new_ones(parameters.shape[0], len(config.typical_spacing))
        return self.stepper(frames, torch.cat([relative_spacing, parameters], dim=1))
