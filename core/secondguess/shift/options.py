"""The options of `attack`."""

from dataclasses import dataclass

from secondguess.declaring import Check, Options, at_least, option

SEARCH = "The search for synonyms"


@dataclass(frozen=True)
class AttackOptions(Options):
    rows: int = option(200, "How many test rows to change.", check=at_least(1))
    budget: int = option(200, "The most queries of the model for a row.", group=SEARCH, check=at_least(10))
    min_similarity: float = option(
        0.8,
        "The least cosine between a text and its original.",
        group=SEARCH,
        check=Check(lambda cosine: 0 <= cosine < 1, "from 0 to below 1"),
    )
    check_rows: int = option(
        50, "How many changed texts an NLI model checks; 0 skips it.", group=SEARCH, check=at_least(0)
    )
    seed: int = option(0, "Seeds the sample, the typos and the casing.", check=at_least(0))
