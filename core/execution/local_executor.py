"""Train runs on this machine, through the queue that the dashboard also uses."""

from core import registry
from core.execution import queue
from core.execution.executor import Executor
from core.settings import RunSettings
from core.tracking.run import Run
from core.tracking.run_format import ACTIVE_STATUSES


class LocalExecutor(Executor):
    """Has one slot per GPU, or per core if there is no GPU.

    A caller that submits no more runs than there are slots keeps the queue short, so a run that is started from a page
    does not wait for a whole study.

    Args:
        run_settings: The resolved settings of the runs that will be submitted.
    """

    def __init__(self, run_settings: list[RunSettings]) -> None:
        device_names = {registry.load_task_spec(settings.kind).get_device_name(settings) for settings in run_settings}
        capacity = queue.get_capacity("cpu" if device_names == {"cpu"} else "auto")
        self._slot_count = capacity.slot_count
        self.on_gpu = capacity.on_gpu

    def get_slot_count(self) -> int:
        return self._slot_count

    def submit_run(self, run: Run) -> None:
        queue.enqueue_run(run, single_core=True)

    def poll_run(self, run: Run) -> bool:
        if run.ticket_path.exists():
            queue.start_workers(self._slot_count)  # Replaces any worker that has died.
        return run.status not in ACTIVE_STATUSES

    def close(self) -> None:
        queue.shutdown_workers()
