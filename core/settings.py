"""Base classes for settings.

A setting is declared once, as a `param` parameter. Command-line options, widgets, validation and the stored JSON
all derive from that declaration. The concrete classes are in `core.tasks.<package>.settings`.
"""

import functools
import math
import numbers
import os
from contextlib import suppress
from typing import Any, ClassVar, Self

import param

from core import registry
from core.errors import SettingError, make_invalid_choice_error, make_unknown_name_error
from core.utils.wavelet_levels import WAVELETS

MAX_NUMBER = 1e15  # A finite upper bound, so that infinity is rejected.
MAX_SEED = 2**63 - 1
MAX_STEPS = 10**9


def parse_number(text: str) -> int | float | str:
    """Parse `text` as an integer or a float.

    Other text is returned unchanged, so that the setting that receives it reports its allowed range.
    """
    ascii_text = text.replace("−", "-")
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(ascii_text)
    return text


def format_flag(setting_name: str) -> str:
    """Return the command-line flag of a setting, such as `--t-end` for `t_end`."""
    if setting_name == "parameters":
        return "--set"
    return "--" + setting_name.replace("_", "-")


def split_names(text: str | None) -> list[str]:
    """Split the value of a comma-separated setting, such as "u, v", into its non-empty names."""
    if text is None:
        return []
    names = [name.strip() for name in text.split(",")]
    return [name for name in names if name]


def declare_positive_number(doc: str, label: str | None = None) -> Any:
    """Declare a setting that is a positive number, and None by default."""
    return param.Number(None, bounds=(0, MAX_NUMBER), inclusive_bounds=(False, True), doc=doc, label=label)


def declare_optional_text(doc: str) -> Any:
    """Declare a setting that is a string, and None by default."""
    return param.String(None, doc=doc)


class Settings(param.Parameterized):
    """A validated group of settings.

    Args:
        **values: Values by setting name. Paths, tuples and NumPy scalars are converted to their JSON types, and a
            list given for a string setting is joined with commas.

    Raises:
        InputError: If a name is not declared.
        SettingError: If a value is invalid.
    """

    subject_name: ClassVar[str] = ""  # The setting that a command takes as its positional argument.

    def __init__(self, **values: Any) -> None:
        super().__init__()
        declarations = self.get_declarations()

        for name, value in values.items():
            if name not in declarations:
                raise make_unknown_name_error("option", name, declarations)
            try:
                self._assign_value(name, value)
            except (ValueError, TypeError):
                raise _make_invalid_value_error(name, declarations[name], value) from None

    @classmethod
    @functools.cache
    def get_declarations(cls) -> dict[str, Any]:
        """Return the `param` declaration of each setting, by name."""
        declarations = dict(cls.param.objects(instance=False))
        del declarations["name"]  # Every `Parameterized` class has this one.

        for declaration in declarations.values():
            declaration.per_instance = False  # Otherwise each instance copies each declaration.
        return declarations

    def to_dict(self) -> dict[str, Any]:
        """Return every setting's value, by name, in JSON types."""
        return {name: getattr(self, name) for name in self.get_declarations()}

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with `changes` applied."""
        values = self.to_dict() | changes
        return type(self)(**values)

    def _assign_value(self, name: str, value: Any) -> None:
        declaration = self.get_declarations()[name]
        if isinstance(declaration, param.String) and isinstance(value, list | tuple):
            value = ",".join(str(item) for item in value)
        setattr(self, name, _to_json_value(value))

        # The conversion follows the assignment above, which rejects strings such as "1".
        if type(declaration) is param.Number and value is not None:
            setattr(self, name, float(value))


class ParameterSettings(Settings):
    """Overrides of an equation's parameters and initial values."""

    parameters = param.Dict({}, doc="A new value for a parameter, or for an initial value such as X(0).")

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)

        for name, value in self.parameters.items():
            is_finite_number = isinstance(value, numbers.Real) and math.isfinite(value)
            if not is_finite_number:
                raise SettingError(
                    "In $parameters, {name} must be a finite number, as in {name}=1.5; got {value!r}.",
                    name=name,
                    value=value,
                )


class DeviceSettings(Settings):
    """The compute device."""

    device = param.String("auto", doc="auto, cpu, cuda or cuda:N. auto selects a GPU for work that it speeds up.")


class SeedSettings(DeviceSettings):
    """The compute device and the random seed."""

    seed = param.Integer(0, bounds=(0, MAX_SEED), doc="The seed of every random number generator.")


class WaveletSettings(Settings):
    """The wavelet basis."""

    wavelet = param.Selector(
        default="sym9",
        objects=WAVELETS,
        label="Wavelet basis",
        doc="The wavelet of WNO and MAWNO, by its PyWavelets name.",
    )


class RunSettings(ParameterSettings, WaveletSettings, SeedSettings):
    """The settings that every kind of run has. A subclass sets `kind` and `subject_name`, and declares `model`."""

    kind: ClassVar[str]  # A key of `core.registry.TASKS`.
    model: str

    seconds = declare_positive_number("The training time budget. A run may end sooner.", "Time budget (s)")
    steps = param.Integer(
        None, bounds=(1, MAX_STEPS), doc="A step budget instead, with which a run is exactly reproducible."
    )

    def get_inactive_settings(self) -> list[str]:
        """Return the names of the settings that have no effect, given the values of the others."""
        if self.model in registry.WAVELET_MODELS:
            return []
        return ["wavelet", "levels"]


def _to_json_value(value: Any) -> Any:
    """Convert `value` to the types that it would have after a JSON round trip."""
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "item"):  # A NumPy or torch scalar.
        return value.item()
    return value


def _make_invalid_value_error(name: str, declaration: Any, value: object) -> SettingError:
    if isinstance(declaration, param.Selector):
        return make_invalid_choice_error(name, value, declaration.objects)

    if not isinstance(declaration, param.Number):
        return SettingError("$" + name + " cannot be {value!r}. {doc}", value=value, doc=declaration.doc)

    number_type = "an integer" if isinstance(declaration, param.Integer) else "a number"
    lower_bound, upper_bound = declaration.bounds
    if upper_bound == MAX_NUMBER:
        allowed_range = f"above {lower_bound:g} and below {upper_bound:g}"
    else:
        allowed_range = f"from {lower_bound:,} to {upper_bound:,}"

    template = "$" + name + " must be {number_type} {allowed_range}; got {value!r}."
    return SettingError(template, number_type=number_type, allowed_range=allowed_range, value=value)
