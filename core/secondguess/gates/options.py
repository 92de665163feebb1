"""What a gate is asked to guarantee."""

from dataclasses import dataclass

from secondguess.errors import UserError
from secondguess.options import Check, Options, flags_of, option

ONE_CLASS = "Bounding one class's errors too"
SHARE = Check(lambda share: 0 < share < 1, "a share between 0 and 1, such as 0.05 for 5%")
LIMITS = ("risk", "max_missed", "max_false_flags")


@dataclass(frozen=True)
class Promise(Options):
    """A deferred row is neither missed nor falsely flagged, since a person decides it."""

    risk: float = option(0.05, "The highest error rate among accepted predictions.", check=SHARE)
    confidence: float = option(
        0.95,
        "How sure the promise must be.",
        check=Check(lambda level: 0.5 <= level < 1, "from 0.5 to below 1, such as 0.95"),
    )
    of_class: str | None = option(None, "The class to watch. Default: the rarest.", group=ONE_CLASS)
    max_missed: float | None = option(
        None,
        "The largest share of the watched class's rows that is accepted as another class.",
        group=ONE_CLASS,
        check=SHARE,
    )
    max_false_flags: float | None = option(
        None, "The largest share of the other rows that is accepted as the watched class.", group=ONE_CLASS, check=SHARE
    )
    estimator: str | None = option(
        None, "The estimator to go by. Default: the recommended one. Naming one makes the test stricter."
    )
    prespecified: bool = option(
        False, "You chose `estimator` before seeing any test result, so the test is no stricter."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.limits) > 1 and self.of_class is None:
            raise UserError(
                "A limit on missed or falsely flagged rows is about one class.",
                "With {max_missed} or {max_false_flags}, pass {of_class}.",
            )

    def flags(self) -> list[str]:
        """Those of the command that asks for it."""
        return flags_of(self.limits | self.changed())

    @property
    def limits(self) -> dict[str, float]:
        return {name: limit for name in LIMITS if (limit := getattr(self, name)) is not None}
