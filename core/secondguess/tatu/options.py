"""The choices that shape a training, and the schedule that follows from them."""

import math
from dataclasses import dataclass
from typing import Literal

from secondguess import limits
from secondguess.arrays import use_plain_numbers
from secondguess.errors import UserError
from secondguess.phrasing import flag

Method = Literal["plain", "tatu"]

TATU_WEIGHTS = {"beta": 0.1, "lambda1": 1.0, "lambda2": 1.0, "gamma": 0.1}
ENOUGH_STEPS = 400
EPOCH_RANGE = (3, 20)
SMALL_FILE = 2000


@dataclass(frozen=True)
class TrainingOptions:
    """What is None follows from the method, the data or the model."""

    method: Method = "tatu"
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    patience: int | None = None
    beta: float | None = None
    lambda1: float | None = None
    lambda2: float | None = None
    gamma: float | None = None
    as_printed: bool = False
    new_head: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        use_plain_numbers(self)
        if self.method not in ("plain", "tatu"):
            raise UserError(f"--method must be plain or tatu, not '{self.method}'.")
        for name in ("epochs", "batch_size", "patience", "learning_rate"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UserError(f"{flag(name)} must be above 0, not {value}.")
        limits.require_seed(self.seed)
        if self.method == "plain" and self.as_printed:
            raise UserError("--as-printed is TATU's loss. Leave it out, or pass --method tatu.")
        for name, default in TATU_WEIGHTS.items():
            if (value := getattr(self, name)) is None:
                object.__setattr__(self, name, default if self.method == "tatu" else 0.0)
            elif self.method == "plain" and value != 0:
                raise UserError(f"{flag(name)} weighs a part of TATU's loss. Leave it out, or pass --method tatu.")
            elif not 0 <= value < math.inf:
                raise UserError(f"{flag(name)} must be 0 or more, not {value}.")

    def schedule(self, rows: int, width: int) -> "Schedule":
        """Few rows need more epochs to get enough steps, and a wider model needs a lower rate."""
        batch_size = self.batch_size or (16 if rows < SMALL_FILE else 32)
        steps = math.ceil(rows / batch_size)
        epochs = self.epochs or min(max(math.ceil(ENOUGH_STEPS / steps), EPOCH_RANGE[0]), EPOCH_RANGE[1])
        learning_rate = self.learning_rate or float(f"{min(1e-4 * (384 / width) ** 1.5, 2e-3):.2g}")
        return Schedule(epochs, steps, batch_size, learning_rate, self.patience or max(3, epochs // 2))


@dataclass(frozen=True)
class Schedule:
    epochs: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float
    patience: int

    WARM_UP = 0.1
    TASK_ONLY = 0.2

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def rate_factor(self, step: int) -> float:
        """It rises over the warm-up, and then falls linearly."""
        return min((step + 1) / (self.WARM_UP * self.steps), (self.steps - step) / ((1 - self.WARM_UP) * self.steps))

    def shapes_attention(self, step: int) -> bool:
        """Not at first: attention that is made sparse before the task is learned settles on arbitrary words."""
        return step >= int(self.TASK_ONLY * self.steps)
