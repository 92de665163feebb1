"""The options of `explain`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from secondguess.declaring import Options, as_list, option
from secondguess.options import EXPLAINED_ROWS, SEED


@dataclass(frozen=True)
class ExplainOptions(Options):
    rows: int = option(
        100,
        "How many test rows to measure the methods on. With 0, their figures stay as they are.",
        check=EXPLAINED_ROWS,
    )
    failures: int | None = option(
        None,
        "How many of the most confident errors to add. Default: 12, or `rows` if that is fewer.",
        check=EXPLAINED_ROWS,
    )
    methods: Sequence[str] | None = option(
        None,
        "Some of attention, distilled, shap, integrated_gradients, soft_deletion, occlusion and your own, with commas "
        "between them. Default: all.",
        kind="str or list",
    )
    also: Sequence[int] = option((), "Explain the row with this number too.", kind="list of int")
    seed: int | None = option(None, "Seeds the sample. Default: the run's seed.", check=SEED)

    def __post_init__(self) -> None:
        given: Any = self.also
        object.__setattr__(self, "also", [int(row) for row in (given if isinstance(given, Iterable) else [given])])
        object.__setattr__(self, "methods", as_list(self.methods) or None)
        super().__post_init__()
