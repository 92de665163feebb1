"""What a gate is asked to guarantee, and what is drawn from its batches to be labelled."""

from dataclasses import dataclass
from pathlib import Path

from secondguess.declaring import Check, Options, flags_of, option, whole_number
from secondguess.errors import UserError

ONE_CLASS = "Bounding one class's errors too"
TO_LABEL, MOST_SAMPLED = "A sample to label", 2000
SHORTLISTS = "Shortlists for the deferred rows"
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
    unfamiliar: float = option(
        0.05,
        "Defer any text that is more unfamiliar than all but this share of the run's own; 0 turns that off.",
        check=Check(lambda share: 0 <= share <= 0.5, "a share from 0 to 0.5"),
    )
    shortlist_rate: float = option(
        0.9, "How often a deferred row's shortlist holds its class.", group=SHORTLISTS, check=SHARE
    )
    shortlist_by_class: bool = option(
        False, "Keep that rate for each true class, and not only overall.", group=SHORTLISTS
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


@dataclass(frozen=True)
class Sampling(Options):
    sample: str | Path | None = option(
        None,
        "Write a random sample there, to be labelled for confirm. Default: next to `out`, if the promise is in doubt.",
        kind="file",
        group=TO_LABEL,
    )
    sample_rows: int | None = option(
        None, "Its size. Default: enough to test the promise.", group=TO_LABEL, check=whole_number(1, MOST_SAMPLED)
    )
