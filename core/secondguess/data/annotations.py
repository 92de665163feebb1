"""The exports of Label Studio, Argilla and Prodigy, with what their annotators decided as plain columns."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from secondguess.data.cells import Table, as_text, from_frame
from secondguess.data.label_cells import as_label, parsed

RESPONSES = ".responses"
ANSWERS = {"accept", "reject", "ignore", ""}
REJECTED = "not {}"
"""The label of a row whose proposed label an annotator turned down."""


class Annotated(NamedTuple):
    table: Table
    questions: list[str]
    """The columns that hold the annotators' answers."""


def with_annotations(table: Table) -> Annotated:
    for flatten in (_label_studio, _argilla):
        cells, questions = flatten(table.cells)
        if questions:
            return Annotated(replace(table, cells=cells), questions)
    return Annotated(table, ["accept"] if "accept" in table.cells and has_answers(table, "accept") else [])


def has_answers(table: Table, label: str | None) -> bool:
    """Whether Prodigy's `answer` says of each label in this column if it holds."""
    if label not in ("label", "accept") or "answer" not in table.cells:
        return False
    found = set(map(as_text, table.cells["answer"].unique()))
    return found <= ANSWERS and found != {""}


def answered(labels: pd.Series, answers: pd.Series, *, were_proposed: bool) -> pd.Series:
    """A rejected proposal says what a row is not. A rejected choice, like a skipped row, says nothing."""
    answers = answers.map(as_text)
    is_denied = (answers == "reject") & (labels != "") & were_proposed
    return labels.where(answers == "accept", labels.map(REJECTED.format).where(is_denied, ""))


def _label_studio(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    column = next((name for name in ("annotations", "completions") if name in cells), None)
    if column is None:
        return cells, []
    tasks = [_votes(parsed(cell)) for cell in cells[column].tolist()]
    questions = list(dict.fromkeys(question for votes in tasks for question in votes))
    answers = {question: [_majority(votes.get(question, [])) for votes in tasks] for question in questions}
    if "data" in cells and len(given := _objects([parsed(cell) for cell in cells["data"].tolist()])) == len(cells):
        inner = from_frame("data", pd.DataFrame(given), "").cells
        cells = cells.drop(columns=["data", *cells.columns.intersection(inner.columns)]).join(inner)
    kept = cells.drop(columns=column).rename(columns={question: f"data.{question}" for question in questions})
    return kept.join(pd.DataFrame(answers, cells.index, dtype="str")), questions


def _votes(annotations: Any) -> dict[str, list[str]]:
    """Each question's answers in one task. One that is marked as the ground truth overrules the others."""
    done = [one for one in _objects(annotations) if not one.get("was_cancelled") and not one.get("skipped")]
    votes: dict[str, list[str]] = {}
    for annotation in [one for one in done if one.get("ground_truth")] or done:
        for result in _objects(annotation.get("result")):
            value = result.get("value")
            # A choice with a start belongs to a span, not to the text.
            if (
                isinstance(value, dict)
                and "start" not in value
                and (found := value.get("choices", value.get("rating")))
            ):
                votes.setdefault(as_text(result.get("from_name")), []).append(_answer(found))
    return votes


def _argilla(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    answers = {}
    for name in [name for name in cells if name.endswith(RESPONSES)]:
        responses = [parsed(cell) for cell in cells[name].tolist()]
        statuses = [parsed(cell) for cell in cells.get(f"{name}.status", pd.Series([""] * len(cells))).tolist()]
        if any(isinstance(one, list) for one in responses):
            answers[name] = list(map(_submitted, responses, statuses))
    return cells.assign(**{name: pd.array(values, dtype="str") for name, values in answers.items()}), list(answers)


def _submitted(responses: Any, statuses: Any) -> str:
    responses = responses if isinstance(responses, list) else []
    statuses = statuses if isinstance(statuses, list) else ["submitted"] * len(responses)
    return _majority([_answer(one) for one, status in zip(responses, statuses, strict=False) if status == "submitted"])


def _answer(value: Any) -> str:
    return as_label(sorted(map(as_text, value))) if isinstance(value, list) else as_text(value)


def _majority(votes: list[str]) -> str:
    """Empty where the annotators are tied."""
    (first, most), (_, next_most) = [*Counter(votes).most_common(2), ("", 0), ("", 0)][:2]
    return first if most > next_most else ""


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
