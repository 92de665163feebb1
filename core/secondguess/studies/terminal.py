"""Studies in the terminal."""

import shlex
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from secondguess.phrasing import shorten
from secondguess.reporting.terminal import grid, heading, warning_lines
from secondguess.studies import findings
from secondguess.studies.results import StudyResults
from secondguess.studies.study import Study


def study_list(result: dict[str, Any]) -> Iterator[RenderableType]:
    lines = [
        (line["study"], *(f"{line[key]:,}" for key in ("items", "raters", "finished")), line["created"][:10])
        for line in result["studies"]
    ]
    yield grid(["Study", ">Items", ">Raters", ">Finished", "Created"], lines) if lines else "No studies yet."


def invitations(result: dict[str, Any]) -> Iterator[RenderableType]:
    yield from (f"{one['rater']}  {one['link']}" for one in result["invitations"])
    yield "\nSend each rater their link now: it cannot be shown again. It works while `secondguess study serve` runs."


def set_up(study: Study, *, texts: bool = False) -> Iterator[RenderableType]:

    yield heading(f"Study {study.name}")
    yield findings.description(study)
    yield from (f"  {name}" for name in study.conditions["name"])
    if texts:
        lines = [
            (
                str(t.Index),
                "excluded" if t.excluded else "practice" if t.practice else "rated",
                t.outcome,
                shorten(t.text, 140),
            )
            for t in study.texts.itertuples()
        ]
        yield grid([">Text", "Use", "Prediction", "Start"], lines)
    yield from warning_lines(study.warnings)
    if not study.is_locked:
        yield "\nLook at it as a rater, exclude any text that does not belong, and then invite the raters:"
        for command, rest in (("preview", ""), ("exclude", " TEXT..."), ("invite", " --count N --base-url URL")):
            yield f"  secondguess study {command} {shlex.quote(study.name)}{rest}"


def rated(results: StudyResults) -> Iterator[RenderableType]:

    yield heading(f"Study {results.study.name}")
    yield findings.progress(results)
    if not results.raters.empty:
        lines = [
            (r.rater, r.expertise, f"{r.status}, revoked" if r.revoked else r.status, f"{r.rated:,}", f"{r.skipped:,}")
            for r in results.raters.itertuples()
        ]
        yield grid(["Rater", "Expertise", "Status", ">Rated", ">Skipped"], lines)
    if not results.scores.empty:
        yield from _statistics(results)
    if not results.comments.empty:
        comments = [(c.rater, str(c.text_number), c.condition, c.comment) for c in results.comments.itertuples()]
        yield grid(["Rater", ">Text", "Condition", "Comment"], comments)
    yield from warning_lines(results.study.warnings)


def _statistics(results: StudyResults) -> Iterator[RenderableType]:

    yield findings.headline(results)
    overall = results.means.query("split == 'all'")
    columns = overall["condition"], *zip(*overall["counts"], strict=True), findings.estimates(overall)
    headers = ["Condition", *(f">{value}" for value in results.scale), ">Mean (95% interval)"]
    yield grid(headers, (map(str, line) for line in zip(*columns, strict=True)))
    differences = findings.all_differences(results)
    for comparison, found in differences.groupby("comparison", sort=False):
        yield f"{comparison}:"
        yield grid(["Among", ">Mean (95% interval)"], zip(found["name"], findings.estimates(found), strict=True))
    sentences = (
        findings.missing_intervals(differences),
        *(say(results) for say in (findings.agreement, findings.attentiveness, findings.faithfulness)),
    )
    yield from filter(None, sentences)
