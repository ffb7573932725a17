"""The base class of periodic one-dimensional PDEs, and the symmetries that a PDE or a dataset declares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from core.errors import InputError, make_unknown_name_error
from core.systems.parameter import Parameter

if TYPE_CHECKING:
    from torch import Tensor

GRID_SIZE_MULTIPLE = 32

# The default initial condition is a sum of random sine waves.
INITIAL_WAVE_COUNT = 10
MAX_INITIAL_AMPLITUDE = 0.5
MAX_INITIAL_WAVENUMBER = 3


@dataclass(frozen=True)
class Symmetries:
    """The invariances that a model may rely on. The defaults assume none.

    Attributes:
        shift: Whether u(x) → u(x + a) maps solutions to solutions.
        reflection: The sign s for which u(x) → s·u(-x) maps solutions to solutions, or 0 if neither sign does.
        conserves_mean: Whether the spatial mean of each field is constant in time.
    """

    shift: bool = False
    reflection: int = 0
    conserves_mean: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that generated HDF5 files store."""
        return {"shift": self.shift, "reflection": self.reflection, "conserves_mean": self.conserves_mean}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Symmetries":
        """Invert `to_dict`. A symmetry whose key is missing is not assumed."""
        return cls(
            shift=stored.get("shift", False),
            reflection=stored.get("reflection", 0),
            conserves_mean=stored.get("conserves_mean", False),
        )


class PDE(ABC):
    """A semilinear PDE on the periodic domain [0, L), written in Fourier space.

    For each field u with spectrum û: û_t = linear(k) · û + nonlinear(k) · FFT(product(u)).

    A subclass sets `formula`, `parameters` and `symmetries`, and implements `linear` and `resolution`. The nonlinear
    term is -u u_x unless it overrides `nonlinear` and `product`.

    Args:
        values: Parameter values by name, which override the defaults in `parameters`.

    Attributes:
        formula: The equation as Unicode text, for display.
        fields: The names of the fields.
        parameters: The adjustable parameters by name. "L", the domain length, is required.
        symmetries: The invariances of the equation.
        points: The number of grid points in generated data.
        dt: The time between frames of generated data.
        warm_up: The time that is solved and discarded before the first frame.
        t_train: The duration of a training trajectory.
        t_test: The duration of a validation or test trajectory.
        values: The value of every parameter, by name.
        length: The domain length L.

    Raises:
        InputError: If a name in `values` is not a parameter, or its value is out of range.
    """

    formula: ClassVar[str]
    fields: ClassVar[tuple[str, ...]] = ("u",)
    parameters: ClassVar[dict[str, Parameter]]
    symmetries: ClassVar[Symmetries]

    points: ClassVar[int] = 256
    dt: ClassVar[float] = 0.2
    warm_up: ClassVar[float] = 0.0
    t_train: ClassVar[float] = 100.0
    t_test: ClassVar[float] = 200.0

    def __init__(self, values: Mapping[str, float] | None = None) -> None:
        self.values = {name: parameter.value for name, parameter in self.parameters.items()}
        for name, value in (values or {}).items():
            self._validate_value(name, value)
            self.values[name] = float(value)

        self.length = self.values["L"]

    def _validate_value(self, name: str, value: float) -> None:
        if name not in self.parameters:
            raise make_unknown_name_error("parameter", name, self.parameters)

        parameter = self.parameters[name]
        if not parameter.low <= value <= parameter.high:
            raise InputError(f"{name} must lie between {parameter.low:g} and {parameter.high:g}; got {value:g}.")

    @abstractmethod
    def resolution(self) -> tuple[int, float]:
        """Return the solver's point count and maximum time step, at which its error is below float32 rounding."""

    @abstractmethod
    def linear(self, k: np.ndarray) -> np.ndarray:
        """Return the Fourier multiplier of the linear term.

        Args:
            k: Angular wavenumbers, shape (modes,).

        Returns:
            The multiplier, shape (fields, modes).
        """

    def nonlinear(self, k: np.ndarray) -> np.ndarray:
        """Return the Fourier multiplier of `product`. The default is -ik/2, from -u u_x = -(u²)_x / 2.

        Args:
            k: Angular wavenumbers, shape (modes,).

        Returns:
            The multiplier, shape (fields, modes).
        """
        return -0.5j * k[None]

    def product(self, u: "Tensor") -> "Tensor":
        """Evaluate the pointwise part of the nonlinear term. The default is u².

        Args:
            u: The fields, shape (batch, fields, points). An implementation may overwrite it.

        Returns:
            A tensor of the same shape.
        """
        return u.square_()

    def start(self, random: np.random.Generator, points: int) -> np.ndarray:
        """Sample an initial condition.

        By default each field is a sum of 10 sine waves, with amplitudes from U(-0.5, 0.5), 1 to 3 periods per domain
        and uniform phases.

        Args:
            random: The random number generator.
            points: The number of grid points.

        Returns:
            The fields, shape (fields, points).
        """
        shape = (len(self.fields), INITIAL_WAVE_COUNT, 1)
        amplitudes = random.uniform(-MAX_INITIAL_AMPLITUDE, MAX_INITIAL_AMPLITUDE, shape)
        wavenumbers = random.integers(1, MAX_INITIAL_WAVENUMBER + 1, shape)
        phase_fractions = random.random(shape)

        angles = 2 * math.pi * (wavenumbers * np.arange(points) / points + phase_fractions)
        return (amplitudes * np.sin(angles)).sum(axis=1)


def even_grid(points: float) -> int:
    """Round the point count `points` up to a multiple of 32, for which the FFT is fast."""
    return GRID_SIZE_MULTIPLE * math.ceil(points / GRID_SIZE_MULTIPLE)
