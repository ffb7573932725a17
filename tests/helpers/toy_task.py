"""A complete, minimal kind of run: gradient descent of one weight toward a target."""

import numpy as np
import param
import torch
from torch import nn

from core import registry
from core.settings import RunSettings
from core.tasks.base import LIBRARY_BYTES, EvaluationResult, ResolvedSettings, TaskSpec, TimeCosts
from core.tasks.task import Task
from core.tasks.validation import resolve_budget
from core.training.loop import Trainer

LEARNING_RATE = 0.25  # Each step halves the distance to the target.


class ToySettings(RunSettings):
    kind = "toy"
    subject_name = "problem"

    problem = param.String("constant", doc="The name of the problem.")
    model = param.Selector(objects=["scalar"], doc="The network.")
    target = param.Number(1.0, bounds=(0, 100), doc="The value to learn.")


class ToySpec(TaskSpec[ToySettings]):
    settings_class = ToySettings
    task_path = "tests.helpers.toy_task:ToyTask"
    description = "a toy model"
    primary_metric = "distance"
    secondary_metric = "seconds"
    live_metric = "distance"
    memory_remedy = "use a smaller $target"

    def resolve_settings(self, settings, array=None):
        return ResolvedSettings(resolve_budget(settings), {})

    def estimate_time_costs(self, settings):
        return TimeCosts(step_seconds=0.01, evaluation_seconds=1.0)

    def estimate_memory_bytes(self, run):
        return LIBRARY_BYTES

    def format_primary_metric(self, metrics):
        return f"distance {metrics['distance']:g}" if "distance" in metrics else ""


class ToyTrainer(Trainer):
    def __init__(self, model, target):
        self.model = model
        self.target = target

    @torch.no_grad()
    def step(self, progress):
        error = self.model.weight.item() - self.target
        self.model.weight -= LEARNING_RATE * 2 * error
        return {"loss": error**2}

    def state_dict(self):
        return {}

    def load_state_dict(self, state):
        pass


class ToyTask(Task[ToySettings, nn.Linear]):
    def __init__(self, run, device):
        super().__init__(run, device)
        self.model_config = {"size": 1}
        self.model = self.build_model(run, self.model_config).to(device)
        self.trainer = ToyTrainer(self.model, self.settings.target)

    @classmethod
    def build_model(cls, run, model_config):
        model = nn.Linear(model_config["size"], 1, bias=False)
        nn.init.zeros_(model.weight)
        return model

    def evaluate_preview(self):
        return evaluate_model(self.model, self.settings.target)

    def evaluate_final(self, *, was_stopped):
        return evaluate_model(self.model, self.settings.target)

    @classmethod
    def evaluate_run(cls, run, device):
        return evaluate_model(cls.load_model(run), run.settings["target"])


def evaluate_model(model, target):
    weight = model.weight.item()
    return EvaluationResult({"distance": abs(weight - target)}, {"weight": np.array([weight])})


SPEC = ToySpec()


def register_toy_kind(monkeypatch):
    """Add the kind to the registry for the duration of a test."""
    monkeypatch.setitem(registry.TASKS, "toy", "tests.helpers.toy_task:SPEC")
