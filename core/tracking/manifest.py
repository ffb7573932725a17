"""settings.json: what a run is. It is written once, when the run is created."""

from dataclasses import dataclass
from typing import Any, Self

from core import registry
from core.errors import InputError
from core.tracking.migrations import migrate_settings
from core.tracking.run_format import FORMAT_VERSION

FIRST_FORMAT_VERSION = 1
ALWAYS_STORED_SETTINGS = ("model", "parameters")


class NewerRunError(InputError):
    """A stored run is intact, but only a newer release can read it."""


@dataclass(frozen=True)
class RunManifest:
    """The content of settings.json, in the current format.

    Attributes:
        kind: A key of `core.registry.TASKS`.
        created: The creation time, in seconds since the epoch.
        settings: The resolved settings, by name.
    """

    kind: str
    created: float
    settings: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object to store."""
        return {"format": FORMAT_VERSION, "kind": self.kind, "created": self.created, "settings": self.settings}

    @classmethod
    def from_dict(cls, stored: Any, run_name: str) -> Self:
        """Parse a stored JSON object of any supported format.

        Raises:
            NewerRunError: If the format, the kind or a setting is unknown to this release.
            ValueError: If `stored` is malformed.
        """
        format_version = _parse_format_version(stored, run_name)
        kind = stored.get("kind")
        created = stored.get("created")
        stored_settings = stored.get("settings")
        if not (isinstance(kind, str) and isinstance(created, int | float) and isinstance(stored_settings, dict)):
            raise ValueError("kind, created or settings is missing or has the wrong type")

        if kind not in registry.TASKS:
            raise _make_newer_run_error(run_name, f"is of the kind {kind!r}")

        settings_class = registry.load_task_spec(kind).settings_class
        for name in (settings_class.subject_name, *ALWAYS_STORED_SETTINGS):
            if name not in stored_settings:
                raise ValueError(f"the setting {name!r} is missing")

        settings = migrate_settings(kind, format_version, stored_settings)
        for name in settings:
            if name not in settings_class.get_declarations():
                raise _make_newer_run_error(run_name, f"has the setting {name!r}")
        return cls(kind, created, settings)


def _parse_format_version(stored: Any, run_name: str) -> int:
    if not isinstance(stored, dict):
        raise ValueError("the content is not a JSON object")

    format_version = stored.get("format", FIRST_FORMAT_VERSION)
    if not isinstance(format_version, int) or format_version < FIRST_FORMAT_VERSION:
        raise ValueError(f"invalid format version {format_version!r}")

    if format_version > FORMAT_VERSION:
        raise NewerRunError(
            f"Run {run_name!r} is in a newer format, {format_version}, and this release reads up to format "
            f"{FORMAT_VERSION}; upgrade Operator Lab."
        )
    return format_version


def _make_newer_run_error(run_name: str, predicate: str) -> NewerRunError:
    return NewerRunError(f"Run {run_name!r} {predicate}, which requires a newer release; upgrade Operator Lab.")
