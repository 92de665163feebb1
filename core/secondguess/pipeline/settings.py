"""The choices that shape an analysis."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from secondguess import limits
from secondguess.arrays import use_plain_numbers
from secondguess.data.labels import match_labels
from secondguess.decision_rule import Rule, check_threshold
from secondguess.errors import UserError
from secondguess.estimators import ESTIMATORS, Estimator
from secondguess.model.long_texts import Long, Reading
from secondguess.phrasing import listing
from secondguess.runs.run import Run

MAX_MC_PASSES = 1000


@dataclass(frozen=True, kw_only=True)
class Settings:
    mc_passes: int = 10
    mc_dropout: float | None = None
    seed: int = 0
    device: str = "auto"
    precision: str = "auto"
    max_length: int | None = None
    trust_remote_code: bool = False
    sue_atoms: int = 256
    sue_penalty: float | None = None
    sue_norm: Literal["l2", "l1"] = "l2"
    long: Long | None = None
    max_windows: int | None = None
    head_passes: int = 50
    target: str | None = None
    positive: str | None = None
    decision_threshold: float | None = None
    sue_share: float = 0.2

    def __post_init__(self) -> None:
        use_plain_numbers(self)
        if self.mc_passes != 0 and not 2 <= self.mc_passes <= MAX_MC_PASSES:
            raise UserError(
                f"--mc-passes must be from 2 to {MAX_MC_PASSES:,}, or 0 to skip MC dropout, not {self.mc_passes}."
            )
        if not 1 <= self.head_passes <= MAX_MC_PASSES:
            raise UserError(f"--head-passes must be from 1 to {MAX_MC_PASSES:,}, not {self.head_passes}.")
        if self.mc_dropout is not None and not 0 < self.mc_dropout < 1:
            raise UserError(f"--mc-dropout must lie between 0 and 1, not {self.mc_dropout}. 0.1 is usual.")
        limits.require_seed(self.seed)
        if self.precision not in ("auto", "bf16", "fp32"):
            raise UserError(f"--precision must be auto, bf16 or fp32, not '{self.precision}'.")
        check_threshold(self.positive, self.decision_threshold, self.target)
        # These check their own options.
        self.estimators()
        self.reading()

    def rule(self, classes: list[str]) -> Rule:
        if self.decision_threshold is None:
            return Rule()
        if len(classes) != 2:
            raise UserError(f"--decision-threshold is for a model of two classes, and this one has {len(classes):,}.")
        positive = classes[1] if self.positive is None else str(self.positive)
        try:
            return Rule(match_labels([positive], classes, {})[positive], self.decision_threshold)
        except UserError:
            raise UserError(
                f"The model has no class '{positive}'. Give --positive one of {listing(classes)}, or a label that "
                "--label-map maps to one."
            ) from None

    def output_options(self) -> dict[str, Any]:
        """Those that are set, of the options that change what the model answers."""
        names = ("target", "positive", "decision_threshold")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def dropout_seeds(self) -> list[int]:
        """One for each pass. More passes keep the earlier ones' seeds."""
        return np.random.SeedSequence(self.seed).generate_state(self.mc_passes).tolist()

    def reading(self) -> Reading:
        return Reading(self.max_length, self.long, self.max_windows)

    def estimators(self) -> list[Estimator]:
        sue = {"atoms": self.sue_atoms, "penalty": self.sue_penalty, "norm": self.sue_norm, "seed": self.seed}
        sue["dictionary_share"] = self.sue_share
        options: dict[str, dict[str, Any]] = {"sue": sue, "combined": {"sue": sue, "seed": self.seed}}
        return [estimator(**options.get(key, {})) for key, estimator in ESTIMATORS.items()]


def settings_of(run: Run, *, device: str = "auto", trust_remote_code: bool = False) -> Settings:
    """A run may come from someone else, whose device and whose trust in the model's code are not this user's."""
    known = {setting.name for setting in fields(Settings)}
    settings = Settings(**{name: value for name, value in run.manifest["settings"].items() if name in known})
    return replace(settings, device=device, trust_remote_code=trust_remote_code)
