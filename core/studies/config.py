"""Read and validate a study file."""

import math
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from core import registry
from core.errors import InputError, SettingError, make_unknown_name_error
from core.studies.selection import check_selections
from core.studies.study import (
    BUDGET_KEYS,
    Claim,
    ClaimSide,
    FigureConfig,
    Grid,
    PaperSeries,
    SettingValues,
    Study,
    override_values,
)
from core.tasks.validation import infer_kind
from core.utils.files import PathLike, get_bundled_directory

SCALES = ("quick", "default", "paper")
MAX_TRIAL_COUNT = 5000
DEFAULT_SEED_COUNT = 3
QUICK_BUDGETS = {"seconds": 3, "steps": 100}  # For a file without a [quick] table.

SCALE_KEYS = ("seeds", *BUDGET_KEYS, "base", "vary")
TOP_LEVEL_KEYS = ("question", "source", "notes", "command", *SCALE_KEYS, "quick", "paper", "figures", "claims")
FIGURE_KEYS = ("title", "x", "y", "series", "each", "where", "box", "paper")
REQUIRED_FIGURE_KEYS = ("x", "y")
CLAIM_KEYS = ("text", "paper", "metric", "where", "larger", "smaller", "clip", "requires")
REQUIRED_CLAIM_KEYS = ("text", "metric", "larger", "smaller")
PAPER_SERIES_KEYS = ("label", "panel", "x", "y")

TomlTable = dict[str, Any]


def list_builtin_studies() -> dict[str, Path]:
    """Return the path of each built-in study file, by name."""
    directory = get_bundled_directory("assets") / "studies"
    return {path.stem: path for path in sorted(directory.glob("*.toml"))}


def load_study(name_or_path: PathLike, scale: str = "default") -> Study:
    """Read a study file.

    Args:
        name_or_path: The name of a built-in study, or the path of a TOML file.
        scale: One of `SCALES`. The file's table of that name overrides its top-level keys.

    Returns:
        The study. Its settings are validated later, by `Study.iterate_trial_settings`.

    Raises:
        InputError: If the file is missing or malformed.
    """
    path = _find_study_file(name_or_path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")

    try:
        study = _parse_study(path, text, scale)
        other_scales = [name for name in SCALES if name == "default" or name in tomllib.loads(text)]
        check_selections(study, [study, *(_parse_study(path, text, name) for name in other_scales)])
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path.name}: {error}") from None
    except InputError as error:
        raise error.add_prefix(f"{path.name}: ") from None
    return study


def _find_study_file(name_or_path: PathLike) -> Path:
    builtin_paths = list_builtin_studies()
    path = builtin_paths.get(str(name_or_path), Path(name_or_path))
    if path.is_file():
        return path

    is_bare_name = not path.suffix and len(path.parts) <= 1
    if is_bare_name:
        raise make_unknown_name_error("study", name_or_path, builtin_paths)
    raise InputError(f"The study file {path} does not exist; check the path.")


def _parse_study(path: Path, text: str, scale: str) -> Study:
    document = tomllib.loads(text)
    _check_keys(document, TOP_LEVEL_KEYS, "the file")

    scale_table = _get_scale_table(document, scale)
    base = override_values(_parse_base(document), _parse_base(scale_table))
    scaled_document = document | scale_table
    grids = _parse_grids(scaled_document)

    setting_names = set(base).union(*grids)
    if "seed" in setting_names:
        raise InputError("seed is not allowed in [base] or [vary]; set seeds at the top, as in seeds = [0, 1, 2].")

    figure_tables = _get_table_array(document, "figures", FIGURE_KEYS, REQUIRED_FIGURE_KEYS)
    claim_tables = _get_table_array(document, "claims", CLAIM_KEYS, REQUIRED_CLAIM_KEYS)
    study = Study(
        name=path.stem,
        scale=scale,
        text=text,
        directory=path.absolute().parent,
        kind=_parse_kind(document, setting_names),
        seeds=_parse_seeds(scaled_document),
        base=base,
        grids=grids,
        question=str(document.get("question", "")),
        source=str(document.get("source", "")),
        notes=str(document.get("notes", "")),
        figures=[_parse_figure(table) for table in figure_tables],
        claims=[_parse_claim(table) for table in claim_tables],
    )

    if not 1 <= study.trial_count <= MAX_TRIAL_COUNT:
        raise InputError(
            f"A study must have 1 to {MAX_TRIAL_COUNT:,} trials; got {study.trial_count:,} trials. "
            "Check seeds and the lists in [vary]."
        )
    return study


def _get_scale_table(document: TomlTable, scale: str) -> TomlTable:
    """Return the keys that `scale` overrides. Without a [quick] table, that scale is one seed and a small budget."""
    if scale in document:
        _check_keys(document[scale], SCALE_KEYS, f"[{scale}]")
        return document[scale]

    if scale == "paper":
        raise SettingError("The file has no [paper] table; add one, or omit $paper.")

    if scale == "quick":
        budget_key = "steps" if "steps" in _parse_base(document) else "seconds"
        return {budget_key: QUICK_BUDGETS[budget_key], "seeds": _parse_seeds(document)[:1]}
    return {}


def _parse_base(table: TomlTable) -> SettingValues:
    """Return the settings in the `base` table of `table`, together with its budget."""
    budget = {key: table[key] for key in BUDGET_KEYS if key in table}
    return _flatten_settings(table.get("base", {}), "base") | budget


def _parse_grids(table: TomlTable) -> list[Grid]:
    grids = []
    for grid_table in _wrap_in_list(table.get("vary", {})):
        values_by_key = _flatten_settings(grid_table, "vary")
        grids.append({key: _wrap_in_list(values) for key, values in values_by_key.items()})
    return grids


def _parse_kind(document: TomlTable, setting_names: Collection[str]) -> str:
    if "command" not in document:
        return infer_kind(setting_names)

    kind = str(document["command"])
    if kind not in registry.TASKS:
        raise make_unknown_name_error("command", kind, registry.TASKS)
    return kind


def _parse_seeds(table: TomlTable) -> list[int]:
    seeds = table.get("seeds", DEFAULT_SEED_COUNT)

    # `isinstance` would accept booleans.
    if type(seeds) is int and seeds <= MAX_TRIAL_COUNT:
        return list(range(seeds))
    if isinstance(seeds, list) and all(type(seed) is int for seed in seeds):
        return seeds
    raise InputError(f"seeds must be a count up to {MAX_TRIAL_COUNT:,}, or a list such as [0, 1, 2]; got {seeds!r}.")


def _parse_figure(table: TomlTable) -> FigureConfig:
    return FigureConfig(
        x_key=table["x"],
        metric=table["y"],
        series_keys=_wrap_in_list(table.get("series", [])),
        panel_keys=_wrap_in_list(table.get("each", [])),
        where=_flatten_settings(table.get("where", {}), "where"),
        title=table.get("title"),
        show_boxes=bool(table.get("box")),
        paper_series=_parse_paper_series(table),
    )


def _parse_paper_series(figure_table: TomlTable) -> tuple[PaperSeries, ...]:
    all_series = []
    for table in _get_table_array(figure_table, "paper", PAPER_SERIES_KEYS, REQUIRED_FIGURE_KEYS):
        points = list(zip(_wrap_in_list(table["x"]), _wrap_in_list(table["y"])))
        all_series.append(PaperSeries(label=table.get("label", "The paper"), points=points, panel=table.get("panel")))
    return tuple(all_series)


def _parse_claim(table: TomlTable) -> Claim:
    clip = table.get("clip", [-math.inf, math.inf])
    if not (isinstance(clip, list) and len(clip) == 2):
        raise InputError(f"clip must be a list [low, high]; got {clip!r}.")

    return Claim(
        text=table["text"],
        paper=table.get("paper", ""),
        metric=table["metric"],
        where=_flatten_settings(table.get("where", {}), "where"),
        larger=_parse_claim_side(table, "larger"),
        smaller=_parse_claim_side(table, "smaller"),
        clip=(clip[0], clip[1]),
        requires=_flatten_settings(table.get("requires", {}), "requires"),
    )


def _parse_claim_side(table: TomlTable, key: str) -> ClaimSide:
    if isinstance(table[key], int | float):
        return table[key]
    return _flatten_settings(table[key], key)


def _get_table_array(
    parent: TomlTable, name: str, allowed_keys: Collection[str], required_keys: Collection[str]
) -> list[TomlTable]:
    """Return the `[[name]]` tables of `parent`, after checking their keys."""
    tables = parent.get(name, [])
    if not isinstance(tables, list):
        raise InputError(f"{name} must be an array of tables; write each entry as its own [[{name}]] table.")

    for table in tables:
        _check_keys(table, allowed_keys, f"[[{name}]]")
        missing_keys = [key for key in required_keys if key not in table]
        if missing_keys:
            raise InputError(f"Each [[{name}]] table requires {' and '.join(missing_keys)}.")
    return tables


def _check_keys(table: object, allowed_keys: Collection[str], table_name: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{table_name} must be a table; got {table!r}.")

    for key in table:
        if key not in allowed_keys:
            raise make_unknown_name_error(f"key in {table_name}:", key, allowed_keys)


def _flatten_settings(table: object, table_name: str) -> SettingValues:
    """Convert `{"parameters": {"B": 5}}` to `{"parameters.B": 5}`."""
    if not isinstance(table, dict):
        raise InputError(f"{table_name} must be a table of settings; got {table!r}.")

    values: SettingValues = {}
    for key, value in table.items():
        if isinstance(value, dict):
            for entry_name, entry_value in value.items():
                values[f"{key}.{entry_name}"] = entry_value
        else:
            values[key] = value
    return values


def _wrap_in_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
