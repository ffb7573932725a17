"""The systems that one session can select, and the unsaved text of each."""

from pathlib import Path

from core.errors import InputError
from core.systems.ode.catalog import list_system_names, load_system
from dashboard.components.query import Query
from dashboard.services.drafts import find_draft, save_draft

# No saved system can have a name with this suffix.
UPLOAD_SUFFIX = " (not saved)"
# The query's key for the selected system's draft. Another system's draft has this key, a dot and the system's name.
DRAFT_KEY = "draft"


class Workspace:
    """The drafts of one session. A draft is the edited text of a listed system, or the text of an uploaded file.

    Args:
        query: The page's query, which names the drafts to restore.
        selected_name: The system that `query` selects.

    Attributes:
        query_errors: A message for each draft in `query` that does not exist.
    """

    def __init__(self, query: Query, *, selected_name: str) -> None:
        self.query_errors: list[str] = []
        self._draft_keys: dict[str, str] = {}

        for query_key, draft_key in query.items():
            prefix, _, name = query_key.partition(".")
            if prefix != DRAFT_KEY:
                continue
            if find_draft(draft_key) is None:
                self.query_errors.append(f"In the address: the unsaved equations {draft_key!r} are not on this server.")
            else:
                self._draft_keys[name or selected_name] = draft_key

    def list_names(self) -> list[str]:
        """Return the names of the built-in, plug-in and saved systems, followed by those of the uploads."""
        return list(dict.fromkeys([*list_system_names(), *self._draft_keys]))

    def has_draft(self, name: str) -> bool:
        """Return whether the system `name` has unsaved text."""
        return name in self._draft_keys

    def get_source(self, name: str) -> str:
        """Return what `load_system` takes for the system `name`: the path of its draft, or else `name`."""
        if name not in self._draft_keys:
            return name

        path = find_draft(self._draft_keys[name])
        if path is None:
            raise InputError(f"The unsaved equations of {name!r} were deleted; press Discard edits.")
        return str(path)

    def read_text(self, name: str) -> str:
        """Return the draft of the system `name`, which can be invalid, or else its stored equations."""
        source = self.get_source(name)
        if name not in self._draft_keys:
            return load_system(source).text
        return Path(source).read_text(encoding="utf-8")

    def store_draft(self, name: str, text: str) -> None:
        """Keep `text` as the draft of the system `name`. If it equals the stored equations, remove the draft."""
        if name in list_system_names() and text == load_system(name).text:
            self.discard_draft(name)
        else:
            self._draft_keys[name] = save_draft(text)

    def add_upload(self, stem: str, text: str) -> str:
        """List `text` as a system of its own, so that it replaces no other draft, and return its name."""
        name = stem + UPLOAD_SUFFIX
        draft_key = save_draft(text)
        number = 1
        while self._draft_keys.get(name, draft_key) != draft_key:
            number += 1
            name = f"{stem} {number}{UPLOAD_SUFFIX}"

        self._draft_keys[name] = draft_key
        return name

    def discard_draft(self, name: str) -> None:
        """Forget the draft of the system `name`, if it has one."""
        self._draft_keys.pop(name, None)

    def to_query(self, *, selected_name: str) -> Query:
        """Return the query that restores every draft."""
        query = {}
        for name, draft_key in self._draft_keys.items():
            query_key = DRAFT_KEY if name == selected_name else f"{DRAFT_KEY}.{name}"
            query[query_key] = draft_key
        return query
