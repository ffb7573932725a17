"""The Train, Stop and Resume buttons and the progress display, for the runs that match a page's controls."""

import functools
import operator
from collections.abc import Callable, Collection
from html import escape
from typing import Generic, TypeVar

from core import registry
from core.errors import InputError
from core.execution import queue
from core.execution.formatting import format_progress
from core.execution.launch import create_run, reopen_run, request_stop, requeue_runs
from core.settings import RunSettings
from core.tracking.fingerprints import has_usable_data
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES, RESUMABLE_STATUSES, RunStatus, StatusRecord
from dashboard.components.html_view import HtmlView
from dashboard.components.layout import make_grid
from dashboard.components.page import Page
from dashboard.components.query import Query
from dashboard.components.run_markup import render_progress_bar
from dashboard.services import run_cache

STOP_DESCRIPTION = "Stop, keeping what has been learned."
EXTEND_DESCRIPTION = "Spend the rest of the budget or, once it is spent, another one."
# Resume applies to the runs of the first of these groups that has any.
RESUME_STATUS_GROUPS = (RESUMABLE_STATUSES, {RunStatus.NOT_CONVERGED}, {RunStatus.FINISHED})

SettingsT = TypeVar("SettingsT", bound=RunSettings)


class TrainingPanel(Generic[SettingsT]):
    """Finds, starts, stops and resumes one run for each selected model.

    Args:
        page: The page that shows the panel.
        query: The page's query, whose `runs` names the pinned runs. A pinned run is one that the user has seen in
            progress, and it takes precedence over other runs with the same settings.
        is_match: Returns whether a run has the given settings.
        format_message: Returns the text for a run that has ended unsuccessfully; by default its stored message.

    Attributes:
        model_settings: The settings of each selected model by its label, which the page sets. It is empty while
            the controls are invalid.
        runs: The matching run of each model that has one, by label.
        records: The status records of `runs`, by label.
    """

    def __init__(
        self,
        page: Page,
        query: Query,
        *,
        is_match: Callable[[SettingsT, Run], bool],
        format_message: Callable[[StatusRecord], str] = operator.itemgetter("message"),
    ) -> None:
        self.model_settings: dict[str, SettingsT] = {}
        self.runs: dict[str, Run] = {}
        self.records: dict[str, StatusRecord] = {}

        self._is_match = is_match
        self._format_message = format_message
        self._pinned_names = set(query.get("runs", "").split(","))
        self._search_inputs: object = None
        self._search_results: dict[str, Run] = {}
        self._queued_names: list[str] = []

        self._train_button = page.make_action_button(
            "Train", description="Train each model afresh.", action=self._start_runs, variant="primary"
        )
        self._stop_button = page.make_action_button("Stop", description=STOP_DESCRIPTION, action=self._stop_runs)
        self._resume_button = page.make_action_button(
            "Resume", description=EXTEND_DESCRIPTION, action=self._resume_runs
        )
        buttons = (self._train_button, self._stop_button, self._resume_button)
        self.button_row = make_grid(*buttons, columns="1fr 1fr 1fr", gap="6px")
        self.progress_view = HtmlView()

    def poll_state(self) -> object:
        """Update `runs` and `records`, and return a value that changes whenever the runs do."""
        self._search_runs()
        records = run_cache.read_records(self._search_results.values())
        self.runs = {label: run for label, run in self._search_results.items() if run in records}
        self.records = {label: records[run] for label, run in self.runs.items()}

        self._pinned_names.update(run.name for run in self.filter_runs(ACTIVE_STATUSES))

        self._queued_names = []
        if self.filter_runs({RunStatus.QUEUED}):
            self._queued_names = [run.name for run in queue.list_queued_runs()]

        snapshot_versions = {run.name: run_cache.get_snapshot_version(run) for run in self.runs.values()}
        return self._queued_names, self.records, snapshot_versions

    def filter_runs(self, statuses: Collection[RunStatus]) -> list[Run]:
        """Return those of `runs` whose status is one of `statuses`."""
        return [self.runs[label] for label, record in self.records.items() if record["status"] in statuses]

    def to_query(self) -> Query:
        """Return the query that pins the same runs after a reload."""
        names = [run.name for run in self.runs.values() if run.name in self._pinned_names]
        return {"runs": ",".join(names)} if names else {}

    def draw(self) -> None:
        """Enable the buttons that apply, and show the progress of each unfinished run."""
        active_count = len(self.filter_runs(ACTIVE_STATUSES))
        self._train_button.disabled = active_count > 0 and active_count == len(self.model_settings)
        self._stop_button.disabled = active_count == 0
        self._resume_button.disabled = not self._find_runs_to_resume()

        paragraphs = []
        for label, record in self.records.items():
            if record["status"] != RunStatus.FINISHED:
                progress = self._render_progress(self.runs[label], record)
                paragraphs.append(f"<p><small><b>{escape(label)}</b>: {progress}</small></p>")
        self.progress_view.html = "".join(paragraphs)

    def _search_runs(self) -> None:
        """Find each model's best match among all runs, unless the inputs of the search and the data are unchanged."""
        inputs = (run_cache.scan_runs().records, self.model_settings, set(self._pinned_names))
        if inputs == self._search_inputs and all(has_usable_data(run) for run in self._search_results.values()):
            return

        self._search_inputs = inputs
        self._search_results = {}
        for label, settings in self.model_settings.items():
            is_match = functools.partial(self._is_match, settings)
            run = run_cache.find_best_match(is_match, pinned_names=self._pinned_names)
            if run is not None:
                self._search_results[label] = run

    def _render_progress(self, run: Run, record: StatusRecord) -> str:
        status = record["status"]
        if status in (RunStatus.STOPPED, RunStatus.INTERRUPTED):
            return f"{status} at {record['progress']:.0%}. Press Resume to go on."
        if status not in ACTIVE_STATUSES:
            return escape(self._format_message(record))

        if run.name in self._queued_names:
            position = self._queued_names.index(run.name) + 1
            text = f"number {position} in the queue"
        else:
            text = format_progress(run, record)
        return escape(text) + render_progress_bar(record, css_class="wide")

    def _start_runs(self) -> None:
        if not self.model_settings:
            raise InputError("There is nothing to train; select at least one model, and correct any invalid setting.")

        self.poll_state()
        queue.check_queue_length(len(self.model_settings))
        active_runs = self.filter_runs(ACTIVE_STATUSES)
        for label, settings in self.model_settings.items():
            # An unregistered model can be trained only in the process that has its factory.
            if self.runs.get(label) in active_runs or registry.is_custom_model(settings.model):
                continue
            run = create_run(settings)
            queue.enqueue_run(run)
            self._pinned_names.add(run.name)
        run_cache.invalidate_scan()

    def _stop_runs(self) -> None:
        for run in self.filter_runs(ACTIVE_STATUSES):
            request_stop(run)

    def _find_runs_to_resume(self) -> dict[str, Run]:
        """Return the runs that Resume applies to, by label. Shipped runs are read-only."""
        for statuses in RESUME_STATUS_GROUPS:
            runs = self.filter_runs(statuses)
            writable_runs = {label: run for label, run in self.runs.items() if run in runs and not run.is_shipped}
            if writable_runs:
                return writable_runs
        return {}

    def _resume_runs(self) -> None:
        self.poll_state()
        for label, run in self._find_runs_to_resume().items():
            if self.records[label]["status"] in RESUMABLE_STATUSES:
                requeue_runs([run])
            else:
                _extend_run(run, self.model_settings[label])
        run_cache.invalidate_scan()


def _extend_run(run: Run, settings: RunSettings) -> None:
    """Enqueue `run`, which has spent its budget, with the budget of `settings` in addition."""
    queue.check_queue_length(1)
    with run.acquire_lock():
        if reopen_run(run, seconds=settings.seconds, steps=settings.steps):
            queue.enqueue_run(run)
