"""Blind rating studies of saliency maps. Each function is the command `secondguess study NAME`."""

import builtins
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from secondguess import addresses
from secondguess.errors import UserError
from secondguess.judgements import raters as _raters
from secondguess.judgements.database import Database
from secondguess.judgements.design import Design, Layout
from secondguess.judgements.export import answer_table
from secondguess.judgements.findings import purge_notice
from secondguess.judgements.making import Condition, draft_study
from secondguess.judgements.raters import Invitation
from secondguess.judgements.results import StudyResults
from secondguess.judgements.study import Study, exclude_texts, purge_study, study_names
from secondguess.permissions import narrowest
from secondguess.pipeline.study_maps import complete_study
from secondguess.progress import Progress, console
from secondguess.runs.export import table_output, write_table
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Workspace

if TYPE_CHECKING:
    from secondguess.rating.serving import RatingServer

# `list` is left out so that a star import does not hide the built-in.
__all__ = [
    "Invitation",
    "Study",
    "StudyResults",
    "create",
    "exclude",
    "export",
    "invite",
    "preview",
    "purge",
    "results",
    "revoke",
    "serve",
    "show",
]

PREVIEW_PORTS = range(8602, 8700)


def create(
    name: str,
    conditions: Sequence[str | tuple[str | Run, str]],
    *,
    texts: int = 20,
    design: Layout = "single",
    question: str = "",
    scale: str | Sequence[str] = (),
    instructions: str = "",
    consent: str = "",
    show_label: bool = True,
    top_words: int | None = None,
    agreeing: bool = True,
    practice: int = 2,
    stored_only: bool = False,
    seed: int = 0,
    trust_remote_code: bool = False,
    device: str = "auto",
    workspace: Folder = None,
    progress: bool = True,
) -> Study:
    """Choose the texts, compute the maps that the runs lack, and freeze both.

    A condition is `"RUN:METHOD"`, or a run and a method. Half of the `texts` are correct predictions of the first
    condition's run, and half are wrong. `scale` is five labels, or one string with `|` between them.
    """
    space = Workspace(workspace)
    labels = scale.split("|") if isinstance(scale, str) and scale else scale
    chosen = Design(
        layout=design,
        texts=texts,
        practice=practice,
        question=question,
        scale=labels,
        instructions=instructions,
        consent=consent,
        show_label=show_label,
        top_words=top_words,
        agreeing=agreeing,
        seed=seed,
        stored_only=stored_only,
    )
    opened: dict[str | Run, Run] = {}
    parsed = []
    for condition in [conditions] if isinstance(conditions, str) else conditions:
        run, method = condition.rpartition(":")[::2] if isinstance(condition, str) else condition
        if not run:
            raise UserError(f"A condition is RUN:METHOD, such as demo-plain:shap, not '{condition}'.")
        parsed.append(Condition(opened.get(run) or opened.setdefault(run, space.open_whole(run)), method))
    database = Database(space.root).for_readers(narrowest(run.origin.readers for run in opened.values()))
    draft = draft_study(database, name, parsed, chosen)
    return complete_study(database, draft, Progress(show=progress), device=device, trust_remote_code=trust_remote_code)


def list(*, workspace: Folder = None) -> builtins.list[dict[str, Any]]:
    """A line for each study, newest first."""
    lines = []
    for name in study_names(database := _database(workspace)):
        raters = (found := StudyResults(Study(database, name))).raters
        counts = {"raters": len(raters), "finished": int((raters["status"] == "finished").sum())}
        lines.append({"study": name, "created": found.study.created, "items": found.study.items, **counts})
    return lines


def show(study: str | Study, *, workspace: Folder = None) -> Study:
    """Open a study as it now stands."""
    return Study(*_located(study, workspace))


def preview(
    study: str | Study, *, port: int | None = None, browser: bool = True, workspace: Folder = None, wait: bool = True
) -> "RatingServer":
    """Serve the study to yourself as a rater, at the result's `link`. Your answers count nowhere."""
    from secondguess.rating.app import make_app
    from secondguess.rating.serving import RatingServer

    found = show(study, workspace=workspace)
    server = RatingServer(
        make_app(found.database, found.name, previews=True),
        addresses.LOOPBACK,
        PREVIEW_PORTS if port is None else [port],
    )
    try:
        server.link = _raters.preview_link(found.database, found.name, server.url)
    except UserError:
        server.stop()
        raise
    console.print(f"The preview is at {server.link}", style="bold")
    if browser and addresses.has_display():
        webbrowser.open(server.link)
    return _served(server, wait)


def exclude(study: str | Study, texts: int | Sequence[int], *, undo: bool = False, workspace: Folder = None) -> Study:
    """Take texts out by number, or with `undo` put them back. The first invitation ends that."""
    return exclude_texts(*_located(study, workspace), np.ravel(texts).tolist(), excluded=not undo)


def invite(
    study: str | Study,
    raters: str | Sequence[str] = (),
    *,
    count: int | None = None,
    expertise: str = "",
    base_url: str | None = None,
    renew: bool = False,
    workspace: Folder = None,
) -> builtins.list[Invitation]:
    """A link for each of the `raters`, by pseudonym, and for `count` more: by default one, if none is named.

    `renew` replaces the links of raters who are already invited, and keeps their answers. `base_url` is by default
    the one last used, or else loopback.
    """
    names = [raters] if isinstance(raters, str) else raters
    count = int(not names) if count is None else count
    found = _raters.invite(
        *_located(study, workspace), names, count=count, expertise=expertise, base_url=base_url, renew=renew
    )
    for warning in _raters.link_warnings(found):
        console.print(f"Warning: {warning}", style="yellow")
    return found


def revoke(study: str | Study, rater: str, *, workspace: Folder = None) -> None:
    """End a rater's link at once. Their answers stay."""
    _raters.revoke(*_located(study, workspace), rater)


def serve(
    study: str | Study | None = None,
    *,
    host: str = addresses.LOOPBACK,
    port: int = _raters.PORT,
    workspace: Folder = None,
    wait: bool = True,
) -> "RatingServer":
    """Serve the rating pages of one study, or of all, until Ctrl-C.

    With `wait=False`, return at once; the result has `url` and `stop()`.
    """
    from secondguess.rating.app import make_app
    from secondguess.rating.serving import RatingServer

    found = None if study is None else show(study, workspace=workspace)
    database = found.database if found else _database(workspace)
    if not study_names(database):
        raise UserError(f"The workspace {database.path.parent} has no study. Make one with: secondguess study create")
    server = RatingServer(make_app(database, found.name if found else None), host, [port])
    console.print(f"The raters' links are served at {server.url}", style="bold")
    if not addresses.is_loopback(host):
        console.print("Warning: this is plain HTTP. Put a proxy with TLS in front of it.", style="yellow")
    return _served(server, wait)


def results(study: str | Study, *, workspace: Folder = None) -> StudyResults:
    """The statistics of the answers so far."""
    return StudyResults(show(study, workspace=workspace))


def export(
    study: str | Study,
    out: str | Path,
    *,
    texts: bool = True,
    comments: bool = True,
    history: bool = False,
    force: bool = False,
    workspace: Folder = None,
) -> Path:
    """Write a line for each answer to a .csv, .parquet or .jsonl file. `history` adds practice and changed answers."""
    found = show(study, workspace=workspace)
    output = table_output(out, "study export", found.database.origin, force=force)
    write_table(answer_table(found, texts=texts, comments=comments, history=history), output)
    return output.path


def purge(study: str | Study, *, rater: str | None = None, yes: bool = False, workspace: Folder = None) -> None:
    """Erase a study with its texts and answers, or all that one rater entered. That is final, so it needs `yes`."""
    found = show(study, workspace=workspace)
    if yes is not True:
        raise UserError(f"{purge_notice(found, rater)} To go ahead, pass --yes (in Python, yes=True).")
    if rater is None:
        purge_study(found.database, found.name)
    else:
        _raters.purge_rater(found.database, found.name, rater)


def _served(server: "RatingServer", wait: bool) -> "RatingServer":
    if wait:
        with server:
            server.wait()
    return server


def _database(workspace: Folder) -> Database:
    return Database(Workspace(workspace).root)


def _located(study: str | Study, workspace: Folder) -> tuple[Database, str]:
    return (study.database, study.name) if isinstance(study, Study) else (_database(workspace), study)
