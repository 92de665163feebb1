"""The public functions that set a study up, show it and erase it."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from secondguess.api.parameters import documented
from secondguess.errors import UserError
from secondguess.files.permissions import narrowest
from secondguess.options import Loading, ServeOptions, Settings
from secondguess.progress import Progress
from secondguess.studies.options import Design, Layout

if TYPE_CHECKING:
    from secondguess.run import Run
    from secondguess.store.database import Database
    from secondguess.store.workspace import Folder
    from secondguess.studies.rating.serving import RatingServer
    from secondguess.studies.results import StudyResults
    from secondguess.studies.study import Study


@documented(Settings, Design)
def create(
    name: str,
    conditions: Sequence[str | tuple[str | Run, str]],
    *,
    texts: int = Design.texts,
    design: Layout = Design.layout,
    question: str = Design.question,
    scale: str | Sequence[str] = (),
    instructions: str = Design.instructions,
    consent: str = Design.consent,
    show_label: bool = Design.show_label,
    top_words: int | None = None,
    agreeing: bool = Design.agreeing,
    practice: int = Design.practice,
    stored_only: bool = Design.stored_only,
    seed: int = Design.seed,
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    workspace: Folder = None,
    progress: bool = True,
) -> Study:
    """Choose texts, and freeze them with a map for each condition.

    Parameters
    ----------
    name : str
        The study's name.
    conditions : list of str
        Two or more, each RUN:METHOD, such as demo-plain:shap. In Python, also pairs of a run and a method.
    design : {single, pair}
        One map at a time, or two side by side.

    Returns
    -------
    Study

    Examples
    --------
    >>> secondguess.study.create("second", ["reviews:occlusion", "reviews:random"], texts=4, progress=False).items
    8
    """
    chosen, loading = Design.of(locals() | {"layout": design}), Loading.of(locals())
    from secondguess.run import Run
    from secondguess.studies.making import draft_study, parse_conditions
    from secondguess.studies.maps import complete_study

    parsed = parse_conditions(conditions, lambda run: Run.open(run, workspace, whole=True))
    database = database_of(workspace).for_readers(narrowest(one.run.origin.readers for one in parsed))
    return complete_study(database, draft_study(database, name, parsed, chosen), loading, Progress(show=progress))


@documented()
def list(*, workspace: Folder = None) -> builtins.list[dict[str, Any]]:
    """List the studies, newest first.

    Returns
    -------
    list of dict

    Examples
    --------
    >>> [line["study"] for line in secondguess.study.list()]
    ['pilot']
    """
    from secondguess.studies.study import study_names

    lines = []
    for name in study_names(database_of(workspace)):
        raters = (found := results(name, workspace=workspace)).raters
        counts = {"raters": len(raters), "finished": int((raters["status"] == "finished").sum())}
        lines.append({"study": name, "created": found.study.created, "items": found.study.items, **counts})
    return lines


@documented()
def show(study: str | Study, *, workspace: Folder = None) -> Study:
    """Show a study's set-up, and its texts by number.

    Returns
    -------
    Study

    Examples
    --------
    >>> secondguess.study.show("pilot").is_locked
    False
    """
    from secondguess.studies.study import Study

    return Study(*locate_study(study, workspace))


@documented(ServeOptions)
def preview(
    study: str | Study,
    *,
    port: int | None = None,
    browser: bool = ServeOptions.browser,
    workspace: Folder = None,
    wait: bool = True,
) -> RatingServer:
    """Go through the study as a rater would. Your answers count nowhere.

    Parameters
    ----------
    port : int
        The port to listen on. Default: the first free one from 8602.

    Returns
    -------
    RatingServer
        It has the preview's `link`, and `stop()`.

    Examples
    --------
    >>> with secondguess.study.preview("pilot", browser=False, wait=False) as server:
    ...     server.link.startswith(server.url)
    True
    """
    from secondguess.studies.rating.serving import serve_preview

    return keep_serving(serve_preview(show(study, workspace=workspace), port, browser=browser), wait)


@documented()
def exclude(study: str | Study, texts: int | Sequence[int], *, undo: bool = False, workspace: Folder = None) -> Study:
    """Take texts out of a study, before anyone is invited.

    Parameters
    ----------
    texts : list of int
        Their numbers, as the preview gives them.
    undo : bool
        Put them back.

    Returns
    -------
    Study

    Examples
    --------
    >>> int(secondguess.study.exclude("pilot", 1).texts["excluded"].sum())
    1
    """
    from secondguess.studies.study import exclude_texts

    numbers = [int(text) for text in (texts if isinstance(texts, Iterable) else [texts])]
    return exclude_texts(*locate_study(study, workspace), numbers, excluded=not undo)


@documented()
def results(study: str | Study, *, workspace: Folder = None) -> StudyResults:
    """Show who has finished, and the statistics of the answers so far.

    Returns
    -------
    StudyResults

    Examples
    --------
    >>> len(secondguess.study.results("pilot").raters)
    0
    """
    from secondguess.studies.results import StudyResults

    return StudyResults(show(study, workspace=workspace))


@documented()
def purge(study: str | Study, *, rater: str | None = None, yes: bool = False, workspace: Folder = None) -> None:
    """Erase a study with its texts and answers, or all that one rater entered, for good.

    Parameters
    ----------
    rater : str
        Erase only this rater, who has withdrawn.
    yes : bool
        Go ahead without being asked. In Python, nothing is erased without it.

    Examples
    --------
    >>> secondguess.study.purge("pilot", yes=True)
    >>> secondguess.study.list()
    []
    """
    from secondguess.studies.findings import purge_notice
    from secondguess.studies.raters import purge_rater
    from secondguess.studies.study import purge_study

    found = show(study, workspace=workspace)
    if yes is not True:
        raise UserError(purge_notice(found, rater), "To go ahead, pass {yes} (in Python, yes=True).")
    if rater is None:
        purge_study(found.database, found.name)
    else:
        purge_rater(found.database, found.name, rater)


def keep_serving(server: RatingServer, wait: bool) -> RatingServer:
    if wait:
        with server:
            server.wait()
    return server


def database_of(workspace: Folder) -> Database:
    from secondguess.store.database import Database
    from secondguess.store.workspace import Workspace

    return Database(Workspace(workspace).root)


def locate_study(study: str | Study, workspace: Folder) -> tuple[Database, str]:
    return (database_of(workspace), study) if isinstance(study, str) else (study.database, study.name)
