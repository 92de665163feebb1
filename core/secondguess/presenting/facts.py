"""The few facts that stand beside a text."""

from collections.abc import Iterable
from html import escape

from secondguess.phrasing import percent, shorten
from secondguess.runs.run import Run

Fact = tuple[str, str] | tuple[str, str, str]
"""A name and a value, and optionally `right` or `wrong` to colour them."""


def chips(items: Iterable[Fact]) -> str:
    return "".join(
        f'<div class="sg-fact {escape(" ".join(tone))}" title="{escape(shorten(value, 1000))}">'
        f"<span>{escape(shorten(name, 40))}</span><b>{escape(shorten(value, 70))}</b></div>"
        for name, value, *tone in items
    )


def outcome_facts(run: Run, row_id: int, *, judging: bool = False) -> list[Fact]:
    """While the label is being judged it is not called true."""
    row = run.rows.loc[row_id]
    name, sure = run.classes[row["prediction"]], ("confidence", percent(row["confidence"], 2))
    if not run.has("labels"):
        return [("predicted", name), sure]
    label: Fact = ("label", run.classes[row["label"]]) if judging else ("true", run.classes[row["label"]], "right")
    return [label, ("predicted", name, "wrong" if row["wrong"] else "right"), sure]
