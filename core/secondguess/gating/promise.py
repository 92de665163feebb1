"""What a gate is asked to guarantee."""

from dataclasses import dataclass

from secondguess.arrays import use_plain_numbers
from secondguess.errors import UserError

FLAGS = {"risk": "--risk", "max_missed": "--max-missed", "max_false_flags": "--max-false-flags"}


@dataclass(frozen=True)
class Promise:
    """A deferred row is neither missed nor falsely flagged, since a person decides it."""

    risk: float = 0.05
    confidence: float = 0.95
    of_class: str | None = None
    max_missed: float | None = None
    """Of the rows of that class, the share that is accepted as another."""
    max_false_flags: float | None = None
    """Of the other rows, the share that is accepted as that class."""
    estimator: str | None = None
    prespecified: bool = False
    """Whether the estimator was chosen before any test result was seen."""

    def __post_init__(self) -> None:
        use_plain_numbers(self)
        for name, limit in self.limits.items():
            if not 0 < limit < 1:
                raise UserError(f"{FLAGS[name]} is a share between 0 and 1, such as 0.05 for 5%, not {limit}.")
        if not 0.5 <= self.confidence < 1:
            raise UserError(f"--confidence must be from 0.5 to below 1, such as 0.95, not {self.confidence}.")
        if len(self.limits) > 1 and self.of_class is None:
            raise UserError("--max-missed and --max-false-flags are about one class. Name it with --class.")

    def flags(self) -> list[str]:
        """Those of the command that asks for it."""
        named = {FLAGS[name]: limit for name, limit in self.limits.items()}
        chosen = {"--confidence": None if self.confidence == 0.95 else self.confidence, "--class": self.of_class}
        options = named | chosen | {"--estimator": self.estimator}
        flags = [f"{flag}={value}" for flag, value in options.items() if value is not None]
        return flags + ["--prespecified"] * self.prespecified

    @property
    def limits(self) -> dict[str, float]:
        return {name: limit for name in FLAGS if (limit := getattr(self, name)) is not None}
