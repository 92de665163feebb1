"""The few facts that are shown with a text."""

from secondguess.analysis.base_run import BaseRun
from secondguess.phrasing import percent

Fact = tuple[str, str] | tuple[str, str, str]
"""A name and a value, and optionally `right` or `wrong` to colour them."""


def outcome_facts(run: BaseRun, row_id: int, *, judging: bool = False) -> list[Fact]:
    """While the label is being judged it is not called true."""
    row = run.rows.loc[row_id]
    name, sure = run.classes[row["prediction"]], ("confidence", percent(row["confidence"], 2))
    if not run.has("labels"):
        return [("predicted", name), sure]
    label: Fact = ("label", run.classes[row["label"]]) if judging else ("true", run.classes[row["label"]], "right")
    return [label, ("predicted", name, "wrong" if row["wrong"] else "right"), sure]
