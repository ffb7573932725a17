"""Unsaved equations, stored under a hash of their text so that a link or a reload restores them."""

import hashlib
import re
from pathlib import Path

from core.utils.files import get_home_directory, make_directory, write_text_atomically

KEY_LENGTH = 12
KEY_PATTERN = re.compile(f"[0-9a-f]{{{KEY_LENGTH}}}")


def save_draft(text: str) -> str:
    """Store the equations `text`, and return their key."""
    content = text.encode(errors="replace")  # A truncated text can end in half of a surrogate pair.
    key = hashlib.sha256(content).hexdigest()[:KEY_LENGTH]
    path = _get_draft_path(key)
    make_directory(path.parent)
    write_text_atomically(path, content.decode())
    return key


def find_draft(key: str) -> Path | None:
    """Return the equations file of the draft `key`, or None if `key` is malformed or unknown."""
    if not KEY_PATTERN.fullmatch(key):
        return None
    path = _get_draft_path(key)
    return path if path.exists() else None


def _get_draft_path(key: str) -> Path:
    return get_home_directory() / "drafts" / key / "equations.ode"
