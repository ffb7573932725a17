"""A study's trials, each matched to an existing run with the same settings and data if there is one."""

from dataclasses import dataclass

from core.errors import InputError
from core.execution.launch import resolve_run_settings
from core.settings import RunSettings
from core.studies.study import SettingValues, Study
from core.tasks.base import InputFiles
from core.tracking.comparison import SettingsKey, make_run_key, make_settings_key
from core.tracking.fingerprints import is_data_unchanged
from core.tracking.run import Run
from core.tracking.run_format import PENDING_STATUSES, RunStatus
from core.tracking.store import list_runs

DEFAULT_VALUE = "default"  # In the results table, for a varied setting that a trial leaves unset.


@dataclass
class Trial:
    """One grid point with one seed.

    Attributes:
        values: The seed and the study's varied settings. One that has no effect on this trial is None.
        settings: The resolved settings, or the unresolved ones if they are invalid.
        input_files: The files to store with its run.
        error_message: Why the settings are invalid, or "" if they are valid.
        run: Its run, once one exists.
    """

    values: SettingValues
    settings: RunSettings
    input_files: InputFiles
    error_message: str = ""
    run: Run | None = None

    @property
    def status(self) -> RunStatus:
        """The status of its run. Without a run, a valid trial is queued and an invalid one has failed."""
        if self.error_message:
            return RunStatus.FAILED
        if self.run is None:
            return RunStatus.QUEUED
        return self.run.status

    @property
    def is_pending(self) -> bool:
        """Whether the trial is valid and has budget left to train."""
        return not self.error_message and self.status in PENDING_STATUSES


def plan_trials(study: Study) -> list[Trial]:
    """List the trials of `study`, and attach the existing runs that they can reuse.

    Trials that differ only in settings without effect are merged into one.

    Raises:
        InputError: If a setting is unknown or out of range, or if no trial is valid.
    """
    # Building every settings object first reports a typo before the slower resolution starts.
    all_settings = list(study.iterate_trial_settings())

    trials_by_key: dict[SettingsKey, Trial] = {}
    for values, settings in all_settings:
        trial = _create_trial(study, values, settings)
        trials_by_key.setdefault(make_settings_key(trial.settings, trial.input_files), trial)

    trials = list(trials_by_key.values())
    if all(trial.error_message for trial in trials):
        raise InputError(trials[0].error_message)

    _attach_existing_runs(study, trials_by_key)
    return trials


def _create_trial(study: Study, values: SettingValues, settings: RunSettings) -> Trial:
    try:
        resolved = resolve_run_settings(settings)
    except InputError as error:
        trial = Trial({}, settings, {}, str(error))
    else:
        trial = Trial({}, resolved.settings, resolved.input_files)

    # Another grid may vary a setting that this trial leaves at its default.
    effective_values = {name: value for name, value in trial.settings.to_dict().items() if value is not None}
    effective_values |= values
    effective_values |= dict.fromkeys(settings.get_inactive_settings())

    for key in (*study.varied_keys, "seed"):
        trial.values[key] = effective_values.get(key, DEFAULT_VALUE)
    return trial


def _attach_existing_runs(study: Study, trials_by_key: dict[SettingsKey, Trial]) -> None:
    """Give each trial its oldest matching run that is complete, or else its newest one."""
    for run in list_runs():
        try:
            if run.kind != study.kind or not _has_original_budget(run):
                continue
            trial = trials_by_key.get(make_run_key(run))
            if trial is not None and trial.is_pending and is_data_unchanged(run):
                trial.run = run
        except (InputError, OSError):
            continue  # The run is damaged.


def _has_original_budget(run: Run) -> bool:
    """Return False if `run` was resumed with a new budget."""
    budget = run.read_record()["budget"]
    has_same_limit = budget["seconds"] == run.settings["seconds"] and budget["steps"] == run.settings["steps"]
    return has_same_limit and not budget.get("after_steps")
