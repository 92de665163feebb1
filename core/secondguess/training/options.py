"""The choices that shape a training, and the schedule that follows from them."""

import math
from dataclasses import dataclass
from typing import Literal

from secondguess.declaring import POSITIVE, Options, at_least, option
from secondguess.errors import OptionError
from secondguess.options import MODEL, SEED

Method = Literal["plain", "tatu"]

TATU_WEIGHTS = {"beta": 0.1, "lambda1": 1.0, "lambda2": 1.0, "gamma": 0.1}
ENOUGH_STEPS = 400
EPOCH_RANGE = (3, 20)
SMALL_FILE = 2000


SCHEDULE, LOSS = "The schedule", "TATU's loss: task + beta (lambda1 sparsity + lambda2 contrast) + gamma calibration"


@dataclass(frozen=True)
class TrainingOptions(Options):
    """What is None follows from the method, the data or the model."""

    method: Method = option("tatu", "How to train.")
    epochs: int | None = option(
        None, "The most epochs. Default: 3 to 20, by the number of rows.", group=SCHEDULE, check=POSITIVE
    )
    batch_size: int | None = option(None, "Rows in a step. Default: 16 or 32.", group=SCHEDULE, check=POSITIVE)
    learning_rate: float | None = option(
        None, "The peak learning rate. Default: by the model's width.", group=SCHEDULE, check=POSITIVE
    )
    patience: int | None = option(None, "Stop after so many epochs with no gain.", group=SCHEDULE, check=POSITIVE)
    beta: float | None = option(None, "The attention term's weight. Default: 0.1.", group=LOSS, check=at_least(0))
    lambda1: float | None = option(None, "Makes the map sparse. Default: 1.", group=LOSS, check=at_least(0))
    lambda2: float | None = option(
        None, "Makes the map faithful; 0 leaves pure sparsity. Default: 1.", group=LOSS, check=at_least(0)
    )
    gamma: float | None = option(None, "The calibration term's weight. Default: 0.1.", group=LOSS, check=at_least(0))
    as_printed: bool = option(False, "Use the paper's literal attention loss, which flattens attention.", group=LOSS)
    distilled: bool = option(
        False,
        "Train the variant: the attention is left free, two dropout passes must agree, and a distilled head gives the "
        "map.",
        group=LOSS,
    )
    balance: bool = option(False, "Weigh the rows so that every class counts alike.", group=SCHEDULE)
    new_head: bool = option(False, "Drop a classifier's head, and learn the file's classes.", group=MODEL)
    seed: int = option(0, "Seeds the held-out rows, the head, the batches and the dropout.", check=SEED)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in (*TATU_WEIGHTS, "as_printed", "distilled"):
            if self.method == "plain" and getattr(self, name):
                raise OptionError(name, "concerns TATU's loss.", "Leave it out, or pass {method:tatu}.")
            if self.distilled and name != "distilled" and getattr(self, name):
                raise OptionError(name, "concerns the paper's loss, which the variant does not use.", "Leave it out.")
        for name, default in TATU_WEIGHTS.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, default if self.method == "tatu" and not self.distilled else 0.0)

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
