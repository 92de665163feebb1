"""A study's results in the report."""

from collections.abc import Iterator

import pandas as pd

from secondguess.analysis.base_run import BaseRun
from secondguess.reporting.exhibit import Exhibit
from secondguess.reporting.presenters import Chapter, Part, Presenter, Shown, text_table
from secondguess.store.database import Database, studies_of_runs
from secondguess.studies import findings
from secondguess.studies.figures import rating_distribution
from secondguess.studies.results import StudyResults
from secondguess.studies.study import Study


class StudyPresenter(Presenter):
    def report_chapters(self, runs: list[BaseRun], database: Database) -> Iterator[Chapter]:
        for name in studies_of_runs(database, [run.name for run in runs]):
            yield Chapter(f"Study: {name}", [_part(StudyResults(Study(database, name)))])


def _part(results: StudyResults) -> Part:
    """Raters' names and comments stay out."""
    study, sentences = results.study, [findings.progress(results)]
    if results.scores.empty:
        return Part(note=findings.description(study), sentences=sentences)
    said = (say(results) for say in (findings.headline, findings.agreement, findings.faithfulness))
    means = results.means.query("split == 'all'")
    figure = rating_distribution(means, findings.scale_names(results))
    cells = pd.DataFrame({"Condition": means["condition"], "Mean": findings.estimates(means)})
    return Part(
        note=findings.description(study),
        sentences=[*said, *sentences],
        warnings=study.warnings,
        exhibits=[Shown(Exhibit.of_chart("The answers", figure), note=study.design.question)],
        tables=[text_table("Means", cells, "With 95% intervals that allow for both raters and texts.")],
    )
