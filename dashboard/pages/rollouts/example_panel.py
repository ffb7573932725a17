"""The controls that select the trajectory and the field in the heatmaps."""

import random
import re

from core.data.datasets.base import Dataset
from dashboard.components.button import Button
from dashboard.components.controls import Controls
from dashboard.components.html_view import HtmlView
from dashboard.components.widgets import make_select
from dashboard.pages.rollouts.example_loader import STORED_TRAJECTORY_KEY

MAX_TEST_OPTIONS = 16
SPLIT_LABELS = {"valid": "validation", "test": "test"}
NO_FIELD_LABEL = "none"
RANDOM_TRAJECTORY_LABEL = "new"
RANDOM_TRAJECTORY_KEY = re.compile(r"fresh-[1-9]\d{0,8}")
MAX_RANDOM_TRAJECTORY_NUMBER = 999_999


class ExamplePanel:
    """The selects "trajectory" and "field", and the button that draws a random initial condition.

    Attributes:
        items: The components, for the sidebar.
    """

    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self._trajectory_options: dict[str, str] = {}

        controls.defer_query_keys("trajectory", "field")
        trajectory_select = make_select(
            "Trajectory", description="The one in the heatmaps.", options=[STORED_TRAJECTORY_KEY]
        )
        field_select = make_select("Field", description="The one that is drawn.", options=[0, 1])
        controls.add_widget("trajectory", trajectory_select)
        controls.add_widget("field", field_select)

        self._random_button = Button(
            "New initial condition",
            description="Solve from a new random start.",
            on_click=self._select_random_trajectory,
        )
        self.items = [
            HtmlView("<h2>In the pictures</h2>"),
            trajectory_select,
            field_select,
            self._random_button,
        ]

    def clear_options(self) -> None:
        """Disable the controls while no dataset is open. The selected field index is kept."""
        field_select = self._controls.widgets["field"]
        field_select.param.update(options={NO_FIELD_LABEL: field_select.value}, disabled=True)
        self._controls.widgets["trajectory"].disabled = True
        self._random_button.disabled = True

    def update_options(self, dataset: Dataset, *, allow_random: bool) -> None:
        """List the trajectories and the fields of `dataset`. `allow_random` also offers random trajectories."""
        test_count = min(MAX_TEST_OPTIONS, dataset.get_trajectory_count("test"))
        self._trajectory_options = {_format_trajectory_label(dataset, "valid", 1): STORED_TRAJECTORY_KEY}
        for number in range(1, test_count + 1):
            self._trajectory_options[_format_trajectory_label(dataset, "test", number)] = f"test-{number}"

        options = dict(self._trajectory_options)
        requested_key = self._controls.get_requested_text("trajectory")
        if allow_random and RANDOM_TRAJECTORY_KEY.fullmatch(requested_key):
            options[RANDOM_TRAJECTORY_LABEL] = requested_key
        self._controls.set_options("trajectory", options)
        self._controls.widgets["trajectory"].disabled = False
        self._random_button.disabled = not allow_random

        self._controls.set_options("field", {name: index for index, name in enumerate(dataset.field_names)})
        self._controls.widgets["field"].disabled = dataset.field_count == 1

    def _select_random_trajectory(self) -> None:
        key = f"fresh-{random.randint(1, MAX_RANDOM_TRAJECTORY_NUMBER)}"
        options = self._trajectory_options | {RANDOM_TRAJECTORY_LABEL: key}
        self._controls.widgets["trajectory"].param.update(options=options, value=key)


def _format_trajectory_label(dataset: Dataset, split: str, number: int) -> str:
    """Return a label such as "test 3", with the values of any parameters, as in "test 3, nu = 0.012"."""
    values = dataset.get_parameters(split, range(number - 1, number))[0]
    assignments = [f"{name} = {value:.3g}" for name, value in zip(dataset.parameter_names, values)]
    return ", ".join([f"{SPLIT_LABELS[split]} {number}", *assignments])
