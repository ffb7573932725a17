"""What the trainers of time steppers share."""

from abc import abstractmethod

from core.tasks.pde_stepper.history_schedule import HistorySchedule
from core.tasks.pde_stepper.objective import Objective
from core.training.loop import Trainer


class StepperTrainer(Trainer):
    """A trainer that can continue from weights that it did not produce.

    Attributes:
        learning_rate_factor: Multiplies the scheduled learning rate.
    """

    def __init__(self, objective: Objective, history_schedule: HistorySchedule) -> None:
        self.model = objective.model
        self.objective = objective
        self.history_schedule = history_schedule
        self.learning_rate_factor = 1.0
        self.step_count = 0

    @abstractmethod
    def restart_from_model(self) -> None:
        """Continue from the model's current weights, without the momentum that led away from them."""
