"""Plots of a study's results table."""

from typing import Any

from core.plots.elements import Plot
from core.plots.studies import ValuesByRun, seed_statistics
from core.studies.labels import format_column_name, format_group_label, format_value
from core.studies.results import Row, get_column_name, get_metric, select_rows
from core.studies.selection import select_trial_rows
from core.studies.study import FigureConfig, Study
from core.utils.ordering import sort_setting_values

COMMON_AXIS_LABELS = {"seconds": "Training time (s)"}


def build_plots(study: Study, rows: list[Row]) -> list[Plot]:
    """Build one plot per panel of each figure of `study`, or of two default figures if it declares none.

    Args:
        study: The study.
        rows: Its results table.

    Returns:
        The plots. Their number and order do not depend on how many runs have ended.
    """
    plots = []
    for figure in study.figures or _build_default_figures(study):
        figure_rows = select_trial_rows(study, rows, figure.where)
        for panel_label, panel_rows in _group_rows(study, figure_rows, figure.panel_keys):
            plots.append(_build_panel_plot(study, figure, panel_label, panel_rows))
    return plots


def _build_default_figures(study: Study) -> list[FigureConfig]:
    """Plot two metrics against the first varied setting. No line mixes runs that differ in more than their seed."""
    keys = [key for key in study.varied_keys if _count_distinct_values(study, key) > 1]
    keys.sort(key=lambda key: key == "model")  # The last key gets one line per value.
    x_key, *other_keys = keys or ["seed"]

    figures = []
    for metric in (study.task_spec.primary_metric, study.task_spec.secondary_metric):
        figures.append(
            FigureConfig(x_key=x_key, metric=metric, series_keys=other_keys[-1:], panel_keys=other_keys[:-1], where={})
        )
    return figures


def _count_distinct_values(study: Study, key: str) -> int:
    value_texts: set[str] = set()  # A value may be an unhashable list.
    for grid in study.grids:
        value_texts.update(str(value) for value in grid.get(key, []))
    return len(value_texts)


def _build_panel_plot(study: Study, figure: FigureConfig, panel_label: str, rows: list[Row]) -> Plot:
    x_column = get_column_name(figure.x_key)
    x_values = _list_x_values(rows, x_column)

    samples: dict[str, list[ValuesByRun]] = {}
    for series_label, series_rows in _group_rows(study, rows, figure.series_keys):
        row_groups = [select_rows(series_rows, {x_column: x_value}) for x_value in x_values]
        samples[series_label] = [_collect_sample(study, group, figure.metric) for group in row_groups]

    x_label = _format_axis_label(study, x_column)
    y_label = _format_axis_label(study, figure.metric)
    figure_title = f"{y_label} against {x_label}" if figure.title is None else figure.title

    return seed_statistics(
        samples,
        categories=[format_value(study, x_value) for x_value in x_values],
        published=_locate_paper_points(figure, panel_label, x_values),
        show_boxes=figure.show_boxes,
        title=": ".join(part for part in (figure_title, panel_label) if part),
        x_label=x_label[:1].upper() + x_label[1:],
        y_label=y_label,
        log_y=figure.metric in study.task_spec.logarithmic_metrics,
    )


def _list_x_values(rows: list[Row], column: str) -> list[Any]:
    """Return the distinct values of `column`, in the order of `sort_setting_values`."""
    values = list(dict.fromkeys(row[column] for row in rows if row.get(column) is not None))
    return sort_setting_values(values)


def _group_rows(study: Study, rows: list[Row], keys: list[str]) -> list[tuple[str, list[Row]]]:
    """Return a label and the matching rows for each combination of values of `keys`; always at least one group."""
    columns = [get_column_name(key) for key in keys]

    combinations: list[dict[str, Any]] = []
    for row in rows:
        combination = {column: row.get(column) for column in columns}
        if combination not in combinations:
            combinations.append(combination)

    # A row on which a setting had no effect matches every value of it, so it needs no group of its own.
    group_values = [combination for combination in combinations if None not in combination.values()]
    for column in reversed(columns):
        _sort_by_column(group_values, column)
    if not group_values:
        group_values = combinations[:1] or [{}]

    return [(format_group_label(study, values), select_rows(rows, values)) for values in group_values]


def _sort_by_column(rows: list[Row], column: str) -> None:
    ordered_values = _list_x_values(rows, column)
    rows.sort(key=lambda row: ordered_values.index(row[column]))


def _collect_sample(study: Study, rows: list[Row], metric: str) -> ValuesByRun:
    sample = {}
    for row in rows:
        value = get_metric(study, row, metric)
        if value is not None:
            sample[row["run"]] = value
    return sample


def _locate_paper_points(
    figure: FigureConfig, panel_label: str, x_values: list[Any]
) -> dict[str, list[tuple[int, float]]]:
    """Return the paper's points for one panel by label, with each x value replaced by its index in `x_values`."""
    points_by_label = {}
    for series in figure.paper_series:
        if series.panel in (None, panel_label):
            points_by_label[series.label] = [(x_values.index(x), y) for x, y in series.points if x in x_values]
    return points_by_label


def _format_axis_label(study: Study, column: str) -> str:
    labels = {**COMMON_AXIS_LABELS, **study.task_spec.axis_labels}
    default_label = format_column_name(column).replace("_", " ")
    return labels.get(column, default_label)
