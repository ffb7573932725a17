"""A study as data: its fixed and varied settings, its seeds, its figures and its claims."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core import registry
from core.errors import InputError
from core.settings import RunSettings
from core.tasks.base import TaskSpec

BUDGET_KEYS = ("seconds", "steps")

# Values by setting name. An entry of a dictionary setting has a dotted name, such as "parameters.B".
SettingValues = dict[str, Any]
# The values that each varied setting takes. A grid stands for their Cartesian product.
Grid = dict[str, list[Any]]
# Either the setting values that select some runs, or a constant to compare with.
ClaimSide = SettingValues | float


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A `[[claims]]` table: the statement that `metric` is larger for one side than for the other.

    Attributes:
        text: The claim in words.
        paper: What the paper reports.
        metric: The column of the results table to compare.
        where: Selects the rows that both sides are drawn from.
        larger: The side that is claimed to be larger.
        smaller: The other side.
        clip: The interval to which values are clipped before the comparison.
        requires: The settings without which a run cannot test the claim.
    """

    text: str
    paper: str
    metric: str
    where: SettingValues
    larger: ClaimSide
    smaller: ClaimSide
    clip: tuple[float, float]
    requires: SettingValues


@dataclass(frozen=True, kw_only=True)
class PaperSeries:
    """Values from a paper, which a figure shows beside the study's own.

    Attributes:
        label: The legend entry.
        points: Pairs of a setting value and a metric value.
        panel: The label of the only panel that shows them, or None for every panel.
    """

    label: str
    points: list[tuple[Any, float]]
    panel: str | None


@dataclass(frozen=True, kw_only=True)
class FigureConfig:
    """A `[[figures]]` table: a metric plotted against a setting.

    Attributes:
        x_key: The setting on the x axis.
        metric: The column of the results table on the y axis.
        series_keys: The settings whose combinations of values get one line each.
        panel_keys: The settings whose combinations of values get one chart each.
        where: Selects the rows to plot.
        title: The title, or None for one made of the axis labels.
        show_boxes: Whether to draw box plots instead of lines through the medians.
        paper_series: Published values to show.
    """

    x_key: str
    metric: str
    series_keys: list[str]
    panel_keys: list[str]
    where: SettingValues
    title: str | None = None
    show_boxes: bool = False
    paper_series: tuple[PaperSeries, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Study:
    """A study file at one scale.

    Attributes:
        name: The file's stem.
        scale: "quick", "default" or "paper".
        text: The file's content.
        directory: The directory that relative paths in the file refer to.
        kind: The kind of every run, a key of `core.registry.TASKS`.
        seeds: The seeds with which each grid point is trained.
        base: The settings that every trial shares, including the budget.
        grids: The varied settings. The trials are the union of the grids.
        question: What the study is meant to answer.
        source: The part of a paper that it reproduces.
        notes: How it differs from that paper.
        figures: The figures that the file declares.
        claims: The claims that the file declares.
    """

    name: str
    scale: str
    text: str
    directory: Path
    kind: str
    seeds: list[int]
    base: SettingValues
    grids: list[Grid]
    question: str
    source: str
    notes: str
    figures: list[FigureConfig]
    claims: list[Claim]

    @property
    def task_spec(self) -> TaskSpec[Any]:
        """The description of the study's kind of run."""
        return registry.load_task_spec(self.kind)

    @property
    def varied_keys(self) -> list[str]:
        """The names of the settings in any grid, in order of first appearance."""
        return list(dict.fromkeys(itertools.chain.from_iterable(self.grids)))

    @property
    def trial_count(self) -> int:
        """The number of grid points times the number of seeds, before equivalent trials are merged."""
        point_count = 0
        for grid in self.grids:
            point_count += math.prod(len(values) for values in grid.values())
        return point_count * len(self.seeds)

    def iterate_trial_values(self) -> Iterator[SettingValues]:
        """Yield each trial's values as the file gives them.

        The seed varies slowest, so that an unfinished study already covers every grid point.
        """
        for seed, grid in itertools.product(self.seeds, self.grids):
            for combination in itertools.product(*grid.values()):
                grid_point = dict(zip(grid, combination))
                yield override_values(self.base, grid_point) | {"seed": seed}

    def iterate_trial_settings(self) -> Iterator[tuple[SettingValues, RunSettings]]:
        """Yield each result of `iterate_trial_values`, together with its result of `build_settings`."""
        for values in self.iterate_trial_values():
            yield values, self.build_settings(values)

    def build_settings(self, values: SettingValues) -> RunSettings:
        """Return the unresolved settings of a trial with `values`.

        Raises:
            InputError: If a setting is unknown or its value is invalid.
        """
        settings_class = self.task_spec.settings_class
        keywords = _nest_dotted_keys(values)

        subject = keywords.get(settings_class.subject_name)
        if isinstance(subject, str) and (self.directory / subject).is_file():
            keywords[settings_class.subject_name] = self.directory / subject

        try:
            return settings_class(**keywords)
        except InputError as error:
            # A study file uses the Python names, so the command line must not show these settings as flags.
            raise InputError(f"Study {self.name!r}: {error}") from None


def override_values(values: SettingValues, overrides: SettingValues) -> SettingValues:
    """Return `values` updated with `overrides`. A budget in `overrides` replaces a budget of either type."""
    remaining_values = dict(values)
    if any(key in overrides for key in BUDGET_KEYS):
        for key in BUDGET_KEYS:
            remaining_values.pop(key, None)
    return remaining_values | overrides


def _nest_dotted_keys(values: SettingValues) -> dict[str, Any]:
    """Convert `{"parameters.B": 5}` to `{"parameters": {"B": 5}}`."""
    nested_values: dict[str, Any] = {}
    for key, value in values.items():
        setting_name, separator, entry_name = key.partition(".")
        if separator:
            nested_values.setdefault(setting_name, {})[entry_name] = value
        else:
            nested_values[setting_name] = value
    return nested_values
