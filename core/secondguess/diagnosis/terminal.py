"""Problems and an audit in the terminal."""

from collections.abc import Iterator

import pandas as pd
from rich.console import RenderableType

from secondguess.diagnosis.findings import CAUSES
from secondguess.diagnosis.hypotheses import UNKEPT
from secondguess.diagnosis.problem import Problem
from secondguess.diagnosis.results import EXPECTED, Problems, headline, hint
from secondguess.diagnosis.training_review import SHOWN, Audit
from secondguess.phrasing import percent, shorten
from secondguess.reporting.terminal import grid, heading, warning_lines

EXAMPLES = 2


def listed(found: Problems, *, only_hypotheses: bool) -> Iterator[RenderableType]:
    if not only_hypotheses:
        yield heading(f"Problems of {found.run.name}")
        yield headline(found.run)
        yield from [EXPECTED] if len(found) else []
    for problem in [*([] if only_hypotheses else found), *found.hypotheses]:
        yield from _described(problem)
    if advice := hint(found.run):
        yield f"\n{advice}"
    if found.out:
        yield f"\nWrote {found.out}."


def audited(found: Audit) -> Iterator[RenderableType]:
    yield heading(f"Audit of the training rows of {found.run.name}")
    yield found.finding()
    lines = [
        (str(row.row), shorten(row.text, 70), row.label, row.suggested, percent(row.doubt, 0))
        for row in found.ranking(SHOWN).itertuples()
    ]
    yield grid([">Row", "Text", "Label", "Suggested", ">Doubt"], lines)
    yield from (f"Wrote {path}." for path in (found.ranking_file, found.out) if path)
    yield from warning_lines(found.warnings)


def _described(problem: Problem) -> Iterator[RenderableType]:
    yield heading(problem.name if problem.id == UNKEPT else f"{problem.id}. {problem.name}")
    yield f"{problem.sentence} {problem.confirmation}"
    if problem.confirmed:
        yield f"Cause: {CAUSES[problem.finding.cause.kind].lower()}. {problem.cause['explanation']}"
        yield f"Action: {problem.action}"
        if problem.finding.cause.kind == "training_labels" and not problem.is_hypothesis:
            yield f"  {problem.run.command('audit', f'--accept={problem.id}', '--corrected=training-fixed.csv')}"
    yield from _examples("Wrong", problem.typical_errors)
    yield from _examples("Right", problem.similar_correct)
    yield from _examples("Training", problem.nearest_training)


def _examples(title: str, rows: pd.DataFrame) -> Iterator[str]:
    for row in rows.head(EXAMPLES).to_dict("records"):
        guess = f", predicted {row['prediction']}" if row.get("prediction", row["label"]) != row["label"] else ""
        text = " | ".join(shorten(row[part], 90) for part in ("text", "text_pair") if row[part])
        yield f"  {title + ':':<10}{text} [{row['label']}{guess}]"
