"""Exceptions whose messages are shown to users, and helpers that build common ones."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

MAX_LISTED_NAMES = 14
SETTING_PLACEHOLDER = re.compile(r"\$(\w+)")

SettingFormatter = Callable[[str], str]


class InputError(ValueError):
    """Invalid user input. The message names the cause and the remedy, and is shown without a traceback."""

    @property
    def setting_names(self) -> list[str]:
        """The Python names of the settings that the message refers to."""
        return []

    def format_message(self, format_setting: SettingFormatter) -> str:
        """Return the message, with each setting's name passed through `format_setting`."""
        return str(self)

    def add_prefix(self, prefix: str) -> "InputError":
        """Return a copy of this error whose message starts with `prefix`, such as a file name."""
        return InputError(f"{prefix}{self}")


class SettingError(InputError):
    """An `InputError` that refers to settings, so that each interface can show them under its own names.

    `str(error)` uses the Python names. The command line shows flags, and a page shows control labels.

    Args:
        template: The message. `$name` refers to a setting, and `{key}` to an entry of `values`, as in
            `str.format`. User input belongs in `values`, never in the template.
        **values: The values of the template's fields.

    Example:
        >>> error = SettingError("$t_end must be positive; got {value}.", value=-1)
        >>> error.format_message(str.upper)
        'T_END must be positive; got -1.'
    """

    def __init__(self, template: str, /, **values: object) -> None:
        super().__init__(template)
        self.template = template
        self.values = values

    def __str__(self) -> str:
        return self.format_message(str)

    @property
    def setting_names(self) -> list[str]:
        return list(dict.fromkeys(SETTING_PLACEHOLDER.findall(self.template)))

    def format_message(self, format_setting: SettingFormatter) -> str:
        template = SETTING_PLACEHOLDER.sub(r"{setting_\1}", self.template)
        labels = {f"setting_{name}": format_setting(name) for name in self.setting_names}
        return template.format(**labels, **self.values)

    def add_prefix(self, prefix: str) -> "SettingError":
        key = f"prefix_{len(self.values)}"
        return SettingError("{" + key + "}" + self.template, **self.values, **{key: prefix})


class StorageError(InputError, OSError):
    """A file cannot be written, for example because the disk is full."""


def format_bytes(byte_count: float) -> str:
    """Format `byte_count` in GB, or in MB below 1 GB."""
    if byte_count >= 1e9:
        return f"{byte_count / 1e9:,.1f} GB"
    return f"{byte_count / 1e6:.3g} MB"


def make_unknown_name_error(category: str, name: object, valid_names: Iterable[str]) -> InputError:
    """Build the error for a `name` that is not in `valid_names`. `category` is a noun, such as "parameter"."""
    return InputError(f"Unknown {category} {str(name)!r}.{_suggest_names(name, valid_names)}")


def make_invalid_choice_error(setting_name: str, value: object, choices: Iterable[str]) -> SettingError:
    """Build the error for a setting whose `value` is not one of `choices`."""
    template = "Unknown $" + setting_name + " {value!r}.{suggestion}"
    return SettingError(template, value=str(value), suggestion=_suggest_names(value, choices))


def _suggest_names(name: object, valid_names: Iterable[str]) -> str:
    """Return sentences that give the closest match to `name` and the first few of `valid_names`."""
    names = list(valid_names)
    if not names:
        return ""

    names_by_lowercase = {candidate.lower(): candidate for candidate in names}
    matches = difflib.get_close_matches(str(name).lower(), names_by_lowercase, n=1, cutoff=0.5)
    suggestion = f" Did you mean {names_by_lowercase[matches[0]]!r}?" if matches else ""

    listed_names = ", ".join(names[:MAX_LISTED_NAMES])
    ending = ", ..." if len(names) > MAX_LISTED_NAMES else "."
    return f"{suggestion} Choose from: {listed_names}{ending}"


@contextmanager
def require_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn an `ImportError` in the block into an `InputError` that says how to install `extra` for `feature`."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{feature} requires {error.name}, which is part of the extra {extra!r}; "
            f'install it with: pip install "operator-lab[{extra}]"'
        ) from None
