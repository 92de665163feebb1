"""The problems in the report, as a figure and as a pin."""

from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

from rich.console import RenderableType

from secondguess.analysis.base_run import BaseRun
from secondguess.diagnosis import findings
from secondguess.diagnosis.figures import problem_rates
from secondguess.diagnosis.problem import Problem
from secondguess.diagnosis.results import Problems, headline, problems_of
from secondguess.diagnosis.stored import PROBLEMS
from secondguess.phrasing import percent
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.facts import Fact
from secondguess.reporting.presenters import NothingToDrawError, Part, Presenter, Shown


def rates(run: BaseRun, *, texts: bool = True) -> Exhibit:
    if not problems_of(run):
        raise NothingToDrawError(headline(run))
    names = [one.name if texts else one.discreet_name for one in problems_of(run)]
    return Exhibit.of_chart("Problems", problem_rates(Problems(run).to_frame().assign(name=names)), has_texts=texts)


def facts_of(problem: Problem) -> list[Fact]:
    facts: list[Fact] = [
        ("rows", f"{problem.rows:,}"),
        ("error rate", percent(problem.error_rate, 0), "wrong" if problem.confirmed else ""),
        ("expected", percent(problem.expected_rate, 0)),
    ]
    return [
        *facts,
        ("cause", findings.CAUSES[problem.finding.cause.kind]) if problem.confirmed else ("confirmed", "no"),
    ]


def problem_exhibit(problem: Problem) -> Exhibit:
    """Its words may quote the rows, so they are all among the texts, which a report can leave out."""
    errors = (f"• {' ‖ '.join(problem.run.texts_of(row))[:300]}" for row in problem.finding.typical_errors)
    lines = f"{problem.name}. {problem.sentence}", problem.cause["explanation"], problem.advice.text
    passage = "\n".join([*lines, "", "Typical errors:", *errors])
    return Exhibit(problem.discreet_name, None, False, [list(fact) for fact in facts_of(problem)], [passage])


class ProblemPresenter(Presenter):
    order = 0
    run_figures: ClassVar[dict[str, Callable[[BaseRun], Exhibit]]] = {"problems": rates}

    def opening_parts(self, run: BaseRun, *, texts: bool) -> Iterator[Part]:
        if not run.has_stage(PROBLEMS):
            return
        charts = [Shown(rates(run, texts=texts))] if problems_of(run) else []
        told = []
        for one in problems_of(run):
            cause = one.finding.cause
            sentences = [
                f"{one.id}. {one.name if texts else one.discreet_name}. {one.sentence}",
                f"Cause: {findings.CAUSES[cause.kind].lower()}. {findings.explanation(run, cause, texts=texts)}",
                findings.action(run, cause, one.errors, texts=texts).text,
            ]
            told.append(" ".join(sentences))
        yield Part("Problems", note=headline(run, texts=texts), sentences=told, exhibits=charts)

    def printout(self, run: BaseRun) -> Iterable[RenderableType]:
        if not (run.has_stage(PROBLEMS) and run.stage(PROBLEMS).is_whole()):
            return []
        return [headline(run), *([f"  {run.command('problems')}"] if problems_of(run) else [])]
