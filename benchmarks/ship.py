"""Copy a finished run into checkpoints/, without the state that only resuming needs."""

import argparse
import shutil

import core
from core.tracking.checkpoint import MODEL_CONFIG_KEY, load_state, save_state
from core.tracking.locations import get_shipped_runs_directory
from core.tracking.run import Run
from core.tracking.run_format import LOG_FILE

SHIPPED_STATE_KEYS = ("model", MODEL_CONFIG_KEY)
MAX_LOSS_RECORD_COUNT = 300


def ship_run(run: Run, name: str) -> None:
    """Copy `run` to checkpoints/`name`, replacing any run of that name."""
    directory = get_shipped_runs_directory() / name
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(run.folder, directory, ignore=shutil.ignore_patterns("lock", LOG_FILE))
    shipped_run = Run(directory)

    state = load_state(run.state_path)
    save_state(shipped_run.state_path, {key: state[key] for key in SHIPPED_STATE_KEYS})

    # Every record with the live metric is kept, and the others are subsampled.
    records = run.log()
    stride = len(records) // MAX_LOSS_RECORD_COUNT + 1
    for index, record in enumerate(records):
        if run.task_spec.live_metric in record or index % stride == 0:
            shipped_run.append_log(record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", metavar="RUN", help="The name or the directory of the run.")
    parser.add_argument("name", metavar="NAME", help="Its name in checkpoints/.")
    arguments = parser.parse_args()
    ship_run(core.show(arguments.run), arguments.name)


if __name__ == "__main__":
    main()
