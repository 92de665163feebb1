"""All that is known of one text, whether it is a row of the run or was just typed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from secondguess.analysis import browsing
from secondguess.analysis.base_run import BaseRun
from secondguess.errors import UserError
from secondguess.models.batch import Texts
from secondguess.models.saliency_map import SaliencyMap
from secondguess.phrasing import percent, shorten

MAX_CHARACTERS = 500_000


class Assessment(NamedTuple):
    texts: Texts
    raw: np.ndarray
    """The probabilities as the model gives them."""
    calibrated: np.ndarray
    """The probabilities of the run's `calibrated_variant`."""
    scores: pd.Series
    """The uncertainty, by estimator."""
    terms: pd.DataFrame | None
    """SUE's `atom`, `weight` and `contribution`."""
    attention: SaliencyMap | None
    truncated: bool
    prediction: Any
    leading: int
    """The class that its saliency is for, unless another is chosen."""


def of_row(run: BaseRun, row_id: int) -> Assessment:
    position = run.rows.index.get_loc(row_id)
    return Assessment(
        run.texts_of(row_id),
        run.task.probabilities(run.logits[position]),
        run.variant_of("outputs" if (variant := run.calibrated_variant) != "tatu" else "head", variant, [position])[0],
        run.scores.loc[row_id],
        browsing.force_terms(run, pd.Index([row_id])).drop(columns="id") if "sue" in run.estimators else None,
        None if run.why_no_attention else run.attention(position),
        bool(run.rows.at[row_id, "truncated"]),
        run.rows.at[row_id, "prediction"],
        run.leading_class(row_id),
    )


def require_text(texts: Texts) -> None:
    for text, name in zip(texts, ("text", "second text"), strict=False):
        if not text.strip():
            raise UserError(f"The {name} is empty. Type something for the model to read.")
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"The {name} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Cut it.")


def percentile_change(run: BaseRun, now: Assessment, before: Assessment | None) -> pd.DataFrame:
    """The `percentiles` of a text, with those of its original as `before`."""
    table = browsing.percentiles(run, now.scores)
    if before is None:
        return table
    earlier = browsing.percentiles(run, before.scores).set_index("estimator")["percentile"]
    return table.assign(before=table["estimator"].map(earlier))


def probability_change(
    run: BaseRun, now: Assessment, before: Assessment | None, *, top: int = 5, also: int | None = None
) -> pd.DataFrame:
    """The likeliest classes of the text or its original, and `also` one more, with their calibrated `probability`."""
    table = pd.DataFrame({"probability": now.calibrated} | ({} if before is None else {"before": before.calibrated}))
    likeliest = table.max(axis=1).nlargest(top).index.union([] if also is None else [also])
    table.insert(0, "class", run.classes)
    return table.loc[likeliest].sort_values("probability", ascending=False, kind="stable")


def chance_of(run: BaseRun, probabilities: np.ndarray, known: Assessment) -> float:
    """That of the text's prediction, under these probabilities."""
    return float(run.task.probability_of(probabilities[None], [known.prediction])[0])


def outcome(run: BaseRun, now: Assessment, before: Assessment | None = None) -> str:
    """What the model says, and what an edit has changed."""
    name, sure = f"“{shorten(run.task.name(now.prediction), 60)}”", percent(chance_of(run, now.calibrated, now))
    kind = "raw" if run.calibrated_variant == "raw" else "calibrated"
    if before is None:
        return f"The model says {name}, with {sure} {kind} confidence."
    if before.prediction != now.prediction:
        earlier = shorten(run.task.name(before.prediction), 60)
        return f"The edit flips the prediction from “{earlier}” to {name}, with {sure} {kind} confidence."
    if (earlier := percent(chance_of(run, before.calibrated, now))) == sure:
        return f"The edit leaves the prediction at {name}, and its {kind} confidence at {sure}."
    return f"The prediction stays {name}, and its {kind} confidence moves from {earlier} to {sure}."
