"""Studies as a person reads them in a terminal."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType

from secondguess.cli.printing import heading, show, table, warning_lines
from secondguess.phrasing import shorten

if TYPE_CHECKING:
    from secondguess.judgements.results import StudyResults
    from secondguess.judgements.study import Study


def show_study(study: "Study", as_json: bool, *, texts: bool = False) -> None:
    show(study.summary(), lambda _: _set_up(study, texts), as_json)


def show_results(results: "StudyResults", as_json: bool) -> None:
    show(results.summary(), lambda _: _results(results), as_json)


def study_list(result: dict[str, Any]) -> Iterator[RenderableType]:
    lines = [
        (line["study"], *(f"{line[key]:,}" for key in ("items", "raters", "finished")), line["created"][:10])
        for line in result["studies"]
    ]
    yield table(["Study", ">Items", ">Raters", ">Finished", "Created"], lines) if lines else "No studies yet."


def invitations(result: dict[str, Any]) -> Iterator[RenderableType]:
    yield from (f"{one['rater']}  {one['link']}" for one in result["invitations"])
    yield "\nSend each rater their link now: it cannot be shown again. It works while `secondguess study serve` runs."


def _set_up(study: "Study", texts: bool) -> Iterator[RenderableType]:
    from secondguess.judgements import findings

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
        yield table([">Text", "Use", "Prediction", "Start"], lines)
    yield from warning_lines(study.warnings)
    if not study.is_locked:
        yield "\nLook at it as a rater, exclude any text that does not belong, and then invite the raters:"
        for command, rest in (("preview", ""), ("exclude", " TEXT..."), ("invite", " --count N --base-url URL")):
            yield f"  secondguess study {command} {shlex.quote(study.name)}{rest}"


def _results(results: "StudyResults") -> Iterator[RenderableType]:
    from secondguess.judgements import findings

    yield heading(f"Study {results.study.name}")
    yield findings.progress(results)
    if not results.raters.empty:
        lines = [
            (r.rater, r.expertise, r.status + ", revoked" * r.revoked, f"{r.rated:,}", f"{r.skipped:,}")
            for r in results.raters.itertuples()
        ]
        yield table(["Rater", "Expertise", "Status", ">Rated", ">Skipped"], lines)
    if not results.scores.empty:
        yield from _statistics(results)
    if not results.comments.empty:
        comments = [(c.rater, str(c.text_number), c.condition, c.comment) for c in results.comments.itertuples()]
        yield table(["Rater", ">Text", "Condition", "Comment"], comments)
    yield from warning_lines(results.study.warnings)


def _statistics(results: "StudyResults") -> Iterator[RenderableType]:
    from secondguess.judgements import findings

    yield findings.headline(results)
    overall = results.means.query("split == 'all'")
    columns = overall["condition"], *zip(*overall["counts"], strict=True), findings.estimates(overall)
    headers = ["Condition", *(f">{value}" for value in results.scale), ">Mean (95% interval)"]
    yield table(headers, (map(str, line) for line in zip(*columns, strict=True)))
    differences = findings.all_differences(results)
    for comparison, found in differences.groupby("comparison", sort=False):
        yield f"{comparison}:"
        yield table(["Among", ">Mean (95% interval)"], zip(found["name"], findings.estimates(found), strict=True))
    sentences = (
        findings.missing_intervals(differences),
        *(say(results) for say in (findings.agreement, findings.attentiveness, findings.faithfulness)),
    )
    yield from filter(None, sentences)
