"""Load an ODE system by its built-in, plug-in or saved name or from a file, and save one under a name.

The parser is imported on first use, because SymPy takes half a second to import.
"""

import functools
import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING

from core import registry
from core.errors import InputError, make_unknown_name_error
from core.utils.files import (
    PathLike,
    get_bundled_directory,
    get_home_directory,
    make_directory,
    validate_name,
    write_text_atomically,
)

if TYPE_CHECKING:
    from core.systems.ode.system import ODESystem

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 20_000_000
MAX_QUOTED_LINE_LENGTH = 100

EQUATIONS_SUFFIX = ".ode"
SBML_SUFFIXES = (".xml", ".sbml")
ANTIMONY_SUFFIXES = (".ant", ".antimony")
# Syntax that only Antimony has: a reaction arrow outside a comment, or a `model` heading.
ANTIMONY_SYNTAX_PATTERN = re.compile(r"^[^#\n]*[-=]>|^[ \t]*model[ \t]+\*?\w+[ \t]*(\(|\r?$)", re.MULTILINE)


def find_builtin_systems() -> dict[str, Path]:
    """Return the equations files that ship with the package, by system name."""
    return _find_equations_files(get_bundled_directory("assets") / "systems")


def find_saved_systems() -> dict[str, Path]:
    """Return the equations files that `save_system` wrote, by system name."""
    return _find_equations_files(_get_saved_systems_directory())


def list_system_names() -> list[str]:
    """Return the names of the built-in, plug-in and saved systems, in that order."""
    names = [*find_builtin_systems(), *registry.SYSTEMS, *find_saved_systems()]
    return list(dict.fromkeys(names))


def load_system(system: PathLike, name: str | None = None) -> "ODESystem":
    """Load a system by name or path.

    Args:
        system: The name of a plug-in system, the name of a built-in system, the path of a file, or the name of a
            saved system. The first of these that exists is used.
        name: The name to give a system that is read from a file. Defaults to the stem of the file name.

    Raises:
        InputError: If no such system exists, or its definition is invalid.
    """
    name_or_path = str(system)
    if name_or_path in registry.SYSTEMS:
        text = registry.load_entry(registry.SYSTEMS, name_or_path, "system")
        return read_system(text.encode(), f"{name_or_path}{EQUATIONS_SUFFIX}")

    path = _find_system_file(name_or_path)
    loaded_system = read_system(_read_file(path), path.name, name, directory=path.parent)
    _log_ignored_settings(loaded_system, path.name)
    return loaded_system


def load_stored_system(path: Path, name: str) -> "ODESystem":
    """Load the equations file that a run stored at `path`, or raise an `InputError` if it is missing or invalid."""
    if not path.is_file():
        raise InputError(f"The equations file {path} does not exist.")
    return parse_system_cached(_decode_content(_read_file(path)), name, is_stored=True)


def read_system(
    content: bytes, file_name: str, name: str | None = None, *, directory: Path | None = None
) -> "ODESystem":
    """Parse the content of an equations, SBML or Antimony file.

    Args:
        content: The file's bytes, in UTF-8.
        file_name: The file's name. Its suffix helps to detect the format, and error messages start with it.
        name: The name to give the system. Defaults to the stem of `file_name`.
        directory: The directory from which an SBML model may read its submodels. By default no file is read.

    Returns:
        The system. Its `text` is an equations file, whatever the input format.
    """
    path = Path(file_name)
    try:
        return _parse_file_content(content, suffix=path.suffix.lower(), name=name or path.stem, directory=directory)
    except InputError as error:
        raise error.add_prefix(f"{file_name}: ") from None


@functools.lru_cache(maxsize=64)
def parse_system_cached(text: str, name: str = "equations", *, is_stored: bool = False) -> "ODESystem":
    """Parse the equations file `text` as `parse_system` does, and cache the result."""
    from core.systems.ode.parser import parse_system

    return parse_system(text, name, is_stored=is_stored)


def save_system(name: str, text: str, *, overwrite: bool = False) -> None:
    """Save an equations file under a name that `load_system`, and so every command, then accepts.

    Args:
        name: The system's name.
        text: The equations file.
        overwrite: Whether to replace a saved system of that name. Built-in and plug-in systems are never replaced.

    Raises:
        InputError: If `text` does not parse, or `name` is invalid or in use.
    """
    parse_system_cached(text)
    validate_name(name, "system")

    path = _get_saved_systems_directory() / f"{name}{EQUATIONS_SUFFIX}"
    is_reserved = name in find_builtin_systems() or name in registry.SYSTEMS
    if is_reserved or (path.exists() and not overwrite):
        raise InputError(f"A system named {name!r} already exists; choose another name.")

    make_directory(path.parent)
    write_text_atomically(path, text)


@functools.lru_cache(maxsize=64)  # A command loads its system several times, and must warn once.
def _log_ignored_settings(system: "ODESystem", file_name: str) -> None:
    from core.systems.ode.ignored_settings import describe_ignored_settings

    for message in describe_ignored_settings(system):
        logger.warning("%s: %s", file_name, message)


def _get_saved_systems_directory() -> Path:
    return get_home_directory() / "systems"


def _find_equations_files(directory: Path) -> dict[str, Path]:
    visible_paths = directory.glob(f"[!.]*{EQUATIONS_SUFFIX}")
    return {path.stem: path for path in sorted(visible_paths)}


def _find_system_file(name_or_path: str) -> Path:
    builtin_systems = find_builtin_systems()
    if name_or_path in builtin_systems:
        return builtin_systems[name_or_path]

    path = Path(name_or_path)
    if path.is_file():
        return path

    saved_systems = find_saved_systems()
    if name_or_path in saved_systems:
        return saved_systems[name_or_path]

    if path.suffix or len(path.parts) > 1:
        raise InputError(f"The equations file {name_or_path} does not exist; check the path.")
    raise make_unknown_name_error("system", name_or_path, list_system_names())


def _read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def _decode_content(content: bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"The file exceeds the size limit of {MAX_FILE_BYTES // 10**6} MB.")
    return content.decode("utf-8-sig", errors="replace")


def _parse_file_content(content: bytes, *, suffix: str, name: str, directory: Path | None) -> "ODESystem":
    """Detect the format of `content` from `suffix` and the text, and parse it."""
    text = _decode_content(content)
    if suffix in SBML_SUFFIXES or text.lstrip().startswith("<"):
        from core.systems.ode.sbml.hierarchy import embed_external_models

        if directory is not None:
            text = embed_external_models(text, directory, lambda path: _decode_content(_read_file(path)))
        return _parse_sbml(text, name)
    if suffix in ANTIMONY_SUFFIXES or (suffix != EQUATIONS_SUFFIX and ANTIMONY_SYNTAX_PATTERN.search(text)):
        return _parse_antimony(text, name)
    return parse_system_cached(text, name)


@functools.lru_cache(maxsize=4)
def _parse_sbml(sbml: str, name: str) -> "ODESystem":
    from core.systems.language.statements import LineError
    from core.systems.ode.sbml.translation import translate_sbml

    text = translate_sbml(sbml)
    try:
        return parse_system_cached(text, name)
    except LineError as error:
        # The user has not seen the generated text, so quote the line instead of its number.
        line = text.splitlines()[error.line_number - 1]
        raise InputError(f"In {line[:MAX_QUOTED_LINE_LENGTH]!r}: {error.reason}") from None


def _parse_antimony(text: str, name: str) -> "ODESystem":
    from core.systems.ode.sbml.documents import convert_antimony_to_sbml

    return _parse_sbml(convert_antimony_to_sbml(text), name)
