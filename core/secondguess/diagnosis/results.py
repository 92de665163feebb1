"""The answer of `secondguess.problems`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis import atoms
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.strata import strata_of
from secondguess.caching import cached
from secondguess.data.formats.writers import table_output, write_table
from secondguess.declaring import flags_of
from secondguess.diagnosis import stored
from secondguess.diagnosis.findings import CAUSES
from secondguess.diagnosis.problem import Problem
from secondguess.diagnosis.search import MIN_ERRORS
from secondguess.files.outputs import Origin
from secondguess.messages import Message
from secondguess.options import DEFAULT_ENCODER
from secondguess.phrasing import count, percent
from secondguess.reporting import notebook
from secondguess.reporting.tables import Table

COLUMNS = ["id", "name", "rows", "errors", "error_rate", "expected_rate", "confirmed", "cause", "explanation", "action"]
EXPECTED = "Expected is the error rate of the rows that have the same classes, leaving out other problems."
FIRES_ON, LIFT = 0.25, 2.0
"""The share of the fewer that an atom's rows and a problem's errors must have in common, and how many times chance."""


class Problems:
    """A run's confirmed problems, worst first. No row is in two of them. `secondguess.problems` makes this list.

    Attributes
    ----------
    hypotheses : list of Problem
        The user's own, as tested on this run. Their rows may be in any problem.

    Examples
    --------
    >>> found = secondguess.problems("reviews")
    >>> found.to_frame()["id"].tolist()
    ['P1']
    >>> found["P1"] is found[0]
    True
    """

    def __init__(self, run: BaseRun, hypotheses: list[Problem] | None = None, origin: Origin | None = None) -> None:
        self.run, self.hypotheses, self._problems, self._origin = run, hypotheses or [], problems_of(run), origin
        self.out: Path | None = None

    def __len__(self) -> int:
        return len(self._problems)

    def __iter__(self) -> Iterator[Problem]:
        return iter(self._problems)

    def __getitem__(self, key: int | str) -> Problem:
        return {one.id: one for one in (*self, *self.hypotheses)}[key] if isinstance(key, str) else self._problems[key]

    def __repr__(self) -> str:
        return f"Problems({self.run.name!r}, {[one.name for one in self]})"

    def _repr_html_(self) -> str:
        lines = [
            [
                one.id,
                one.name,
                CAUSES[one.cause["kind"]] if one.confirmed else "Not confirmed",
                one.advice.text,
                f"{one.rows:,}",
                percent(one.error_rate, 0),
                percent(one.expected_rate, 0),
            ]
            for one in (*self, *self.hypotheses)
        ]
        cells = pd.DataFrame(lines, columns=["Id", "Problem", "Cause", "Action", "Rows", "Wrong", "Expected"])
        table = Table("Problems", cells, cells, 4, caption=EXPECTED, is_grouped=False)
        return notebook.card(headline(self.run), [], table if lines else None)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "run": self.run.name,
            "finding": headline(self.run),
            "problems": [one.summary() for one in self],
            "hypotheses": [one.summary() for one in self.hypotheses],
            "encoder": stored.encoder_of(self.run) if self.run.has_stage(stored.PROBLEMS) else None,
            "out": self.out and str(self.out),
        }

    def to_frame(self) -> pd.DataFrame:
        """A line for each problem, and then for each hypothesis."""
        lines = [
            one.summary(examples=False) | one.cause | {"cause": one.cause["kind"]} for one in (*self, *self.hypotheses)
        ]
        return pd.DataFrame(lines, columns=COLUMNS)

    def export(self, out: str | Path, *, force: bool = False) -> Path:
        """Write `to_frame()` to a .parquet, .csv or .jsonl file."""
        output = table_output(out, "problems", self._origin or self.run.origin, force=force)
        write_table(self.to_frame(), output)
        self.out = output.path
        return output.path


@cached()
def problems_of(run: BaseRun) -> list[Problem]:
    found, classes = [], strata_of(run).names
    for position, record in enumerate(stored.stored_problems(run)):
        key, rule = stored.problem_id(position), record.rule
        members = stored.row_problems(run) == key
        is_whole = sum(other.label == rule.label for other in stored.rules_of(run)) == 1
        names = rule.name(classes, is_whole=is_whole), rule.name(classes, texts=False, is_whole=is_whole)
        found.append(Problem(run, key, names, members, record, is_class=rule.kind == "class", confirmed=True))
    return found


def headline(run: BaseRun, *, texts: bool = True) -> str:
    if not run.has_stage(stored.PROBLEMS):
        return "The problems have not been looked for yet."
    if not (problems := problems_of(run)):
        repeats = run.rows["text_id"][run.rows["wrong"]].value_counts()
        if (most := repeats.max()) >= max(repeats.sum() / 4, 2 * MIN_ERRORS):
            return f"No problem is confirmed, but {most:,} of the {repeats.sum():,} errors are copies of one text."
        if run.stage(stored.PROBLEMS).info["choosing_errors"] < 2 * MIN_ERRORS:
            return "No problem is confirmed: there are too few errors to find a pattern in."
        return (
            "No problem is confirmed: no phrase, kind of text, topic or small class fails more than chance would give."
        )
    worst, share = problems[0], sum(one.errors for one in problems) / run.rows["wrong"].sum()
    holding = "problem holds" if len(problems) == 1 else "problems hold"
    name = worst.name if texts else worst.discreet_name
    name = name[0].lower() + name[1:]
    return (
        f"{count(len(problems), holding, holding)} {percent(share, 0)} of the errors. "
        f"{'It' if len(problems) == 1 else 'The worst'} is {name}: {percent(worst.error_rate, 0)} wrong, against "
        f"{percent(worst.expected_rate, 0)}."
    )


def hint(run: BaseRun) -> Message | None:
    """Where a sentence encoder would find topics better."""
    if not run.has_stage(stored.PROBLEMS) or run.has("embeddings") or stored.encoder_of(run):
        return None
    text = "Topics were found from the words alone, and a sentence encoder finds more."
    command = run.command("problems", *flags_of({"encoder": DEFAULT_ENCODER}))
    return Message(text, "For English texts, run: {shell:{}}", command)


@cached()
def problems_of_atoms(run: BaseRun) -> pd.Series:
    """The ids of the problems that each of SUE's atoms fires on, by atom."""
    fires, wrong = (atoms.weights(run) > 0).astype(float), run.rows["wrong"].to_numpy()
    found: list[list[str]] = [[] for _ in range(fires.shape[1])]
    for problem in problems_of(run):
        errors = (stored.row_problems(run) == problem.id).to_numpy() & wrong
        shared, rows = errors.astype(float) @ fires, fires.sum(axis=0)
        is_linked = shared >= np.maximum(FIRES_ON * np.minimum(errors.sum(), rows), MIN_ERRORS)
        for atom in (is_linked & (shared >= LIFT * errors.mean() * rows)).nonzero()[0]:
            found[atom].append(problem.id)
    return pd.Series(found)
