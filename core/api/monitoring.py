"""Pass a run's log entries to the user's callback and to TensorBoard."""

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from core.errors import SettingError
from core.tracking.run import Run
from core.tracking.run_format import Metrics
from core.utils.files import PathLike, translate_write_errors

# Receives each entry of the run's log. A true result stops the run, which can then be resumed.
TrainingCallback = Callable[[Metrics], object]


@dataclass(frozen=True, kw_only=True)
class Monitoring:
    """Where a run's log entries go, besides its directory.

    Attributes:
        callback: Called with each entry.
        tensorboard: The directory under which a subdirectory with the run's name receives TensorBoard events.

    Raises:
        SettingError: If `callback` is not callable, or TensorBoard is requested but not installed.
    """

    callback: TrainingCallback | None = None
    tensorboard: PathLike | None = None

    def __post_init__(self) -> None:
        if self.callback is not None and not callable(self.callback):
            raise SettingError("$callback must be a function of one log entry; got {value!r}.", value=self.callback)
        if self.tensorboard is not None and importlib.util.find_spec("tensorboard") is None:
            raise SettingError("$tensorboard requires TensorBoard: pip install 'operator-lab[tensorboard]'.")

    @contextmanager
    def open_listener(self, run: Run) -> Iterator[Callable[[Metrics], None]]:
        """Yield the function that the runner calls with each log entry of `run`."""
        with _open_event_writer(self.tensorboard, run.name) as write_events:

            def handle_entry(entry: Metrics) -> None:
                write_events(entry)
                if self.callback is not None and self.callback(dict(entry)):
                    run.stop_path.touch()

            yield handle_entry


@contextmanager
def _open_event_writer(directory: PathLike | None, run_name: str) -> Iterator[Callable[[Metrics], None]]:
    if directory is None:
        yield lambda entry: None
        return

    from torch.utils.tensorboard import SummaryWriter

    log_directory = Path(directory) / run_name
    with translate_write_errors(log_directory):
        log_directory.mkdir(parents=True, exist_ok=True)

    with SummaryWriter(str(log_directory), flush_secs=5) as writer:

        def write_events(entry: Metrics) -> None:
            for name, value in entry.items():
                if name != "steps" and value is not None:
                    writer.add_scalar(name, value, global_step=entry["steps"])

        yield write_events
