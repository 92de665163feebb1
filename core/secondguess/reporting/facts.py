"""The few facts that are shown with a text."""

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.stray_answers import stray_answers
from secondguess.phrasing import percent, shorten

Fact = tuple[str, str] | tuple[str, str, str]
"""A name and a value, and optionally `right` or `wrong` to colour them."""


def outcome_facts(run: BaseRun, row_id: int, *, judging: bool = False) -> list[Fact]:
    """While the label is being judged it is not called true."""
    row = run.rows.loc[row_id]
    name, sure = run.task.name(row["prediction"]), ("confidence", percent(row["confidence"], 2))
    answer = stray_answers(run).get(row_id)
    said: list[Fact] = [] if answer is None else [("answered", shorten(answer, 120) or "nothing")]
    if not run.has("labels"):
        return [("predicted", name), sure, *said]
    given = run.task.name(row["label"])
    label: Fact = ("label", given) if judging else ("true", given, "right")
    return [label, ("predicted", name, "wrong" if row["wrong"] else "right"), sure, *said]
