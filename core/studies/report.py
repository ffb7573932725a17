"""A study as HTML, for its page in the dashboard and for a report that opens offline."""

from collections.abc import Callable
from html import escape
from pathlib import Path
from string import Template

from core.studies.claims import VERDICT_RULE, Verdict, evaluate_claims
from core.studies.results import Row, format_status_counts, list_columns
from core.studies.study import SettingValues, Study
from core.tasks.validation import DEFAULT_SECONDS
from core.utils.files import read_web_asset, write_text_atomically
from core.utils.html import format_metric, render_details, render_table

VERDICT_CSS_CLASSES = {
    Verdict.SUPPORTED: "supported",
    Verdict.CONTRADICTED: "contradicted",
    Verdict.UNDECIDED: "undecided",
    Verdict.NOT_COMPARABLE: "undecided",
}


def format_conditions(study: Study, rows: list[Row]) -> str:
    """Return plain sentences that give the study's source, scale, seed count, budgets and run statuses."""
    budgets = dict.fromkeys(_format_budget(values) for values, _ in study.iterate_trial_settings())

    sentences = []
    if study.source:
        sentences.append(study.source)
    sentences.append(f"{study.scale.capitalize()} scale")
    sentences.append(f"Seeds: {len(study.seeds)}")
    sentences.append(f"Budget of a run: {' or '.join(budgets)}")
    if rows:
        sentences.append(f"Runs: {format_status_counts(rows)}")
    return ". ".join(sentences) + "."


def _format_budget(values: SettingValues) -> str:
    if "steps" in values:
        return f"{values['steps']:,} steps"
    return f"{values.get('seconds', DEFAULT_SECONDS):g} s"


def render_introduction(study: Study, rows: list[Row]) -> str:
    """Return HTML with the study's question and its conditions."""
    question = escape(study.question or study.name)
    conditions = escape(format_conditions(study, rows))
    return f'<p class="verdict">{question}</p><p class="quiet">{conditions}</p>'


def render_findings(study: Study, rows: list[Row], *, render_run_name: Callable[[str], str] = escape) -> str:
    """Return HTML with the verdicts, the notes, and the table of all runs. `render_run_name` returns HTML."""
    notes = f"<p>{escape(study.notes)}</p>"
    return _render_claims(study, rows) + notes + render_details("Every run", _render_runs(rows, render_run_name))


def _render_claims(study: Study, rows: list[Row]) -> str:
    if not study.claims:
        return ""

    table_rows = []
    for result in evaluate_claims(study, rows):
        verdict = f'<b class="{VERDICT_CSS_CLASSES[result.verdict]}">{result.verdict}</b>'
        table_rows.append([escape(result.claim), escape(result.paper), escape(result.ours), verdict])

    table = render_table("Claims", ["Claim", "The paper", "Ours: median (range)", "Verdict"], table_rows)
    return table + render_details("The rule behind a verdict", f"<p>{VERDICT_RULE}</p>")


def _render_runs(rows: list[Row], render_run_name: Callable[[str], str]) -> str:
    columns = list_columns(rows)
    header = [escape(column) for column in columns]

    table_rows = []
    for row in rows:
        cells = {column: render_value(row.get(column)) for column in columns}
        if row.get("run"):
            cells["run"] = render_run_name(row["run"])
        table_rows.append(list(cells.values()))
    return f'<div class="scrolling">{render_table("Runs", header, table_rows)}</div>'


def render_value(value: object) -> str:
    """Return HTML for one value of the results table."""
    if value is None or isinstance(value, float):
        return format_metric(value, ".4g")
    return escape(str(value))


def write_report(path: Path, study: Study, rows: list[Row]) -> None:
    """Write a self-contained HTML report with the study's figures, findings and file to `path`."""
    # These import HoloViews, which is slow.
    from core.plots.export import render_html_fragment
    from core.studies.figures import build_plots

    study_file = render_details("The study file", f"<pre>{escape(study.text)}</pre>")
    page = Template(read_web_asset("report.html")).substitute(
        title=escape(f"Operator Lab: {study.name}"),
        style=read_web_asset("style.css"),
        introduction=render_introduction(study, rows),
        figures=render_html_fragment(build_plots(study, rows), stretch_width=True),
        findings=render_findings(study, rows) + study_file,
    )
    write_text_atomically(path, page)
