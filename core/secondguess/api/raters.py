"""The public functions that let raters in and take their answers out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from secondguess.api.parameters import documented
from secondguess.api.studies import database_of, keep_serving, locate_study, show
from secondguess.options import ServeOptions
from secondguess.progress import console
from secondguess.studies.options import PORT

if TYPE_CHECKING:
    from secondguess.store.workspace import Folder
    from secondguess.studies.raters import Invitation
    from secondguess.studies.rating.serving import RatingServer
    from secondguess.studies.study import Study


@documented()
def invite(
    study: str | Study,
    raters: str | Sequence[str] = (),
    *,
    count: int | None = None,
    expertise: str = "",
    base_url: str | None = None,
    renew: bool = False,
    workspace: Folder = None,
) -> list[Invitation]:
    """Make a secret link for each rater. The first one fixes the study's texts.

    Parameters
    ----------
    raters : list of str
        A pseudonym for each.
    count : int
        So many more, as R1, R2 and so on. Default: 1, if none is named.
    expertise : str
        Their field, to split the results by.
    base_url : str
        Where raters reach the study's server. Default: as last time, or loopback.
    renew : bool
        Replace these raters' links, and keep their answers.

    Returns
    -------
    list of Invitation

    Examples
    --------
    >>> [one.rater for one in secondguess.study.invite("pilot", "Ada", count=1)]
    ['Ada', 'R1']
    """
    from secondguess.studies.raters import invite, link_warnings

    names = [raters] if isinstance(raters, str) else raters
    count = int(not names) if count is None else count
    found = invite(
        *locate_study(study, workspace), names, count=count, expertise=expertise, base_url=base_url, renew=renew
    )
    for warning in link_warnings(found):
        console.print(f"Warning: {warning}", style="yellow")
    return found


@documented()
def revoke(study: str | Study, rater: str, *, workspace: Folder = None) -> None:
    """End a rater's link at once. Their answers stay.

    Parameters
    ----------
    rater : str
        A pseudonym.

    Examples
    --------
    >>> _ = secondguess.study.invite("pilot", "Ada")
    >>> secondguess.study.revoke("pilot", "Ada")
    """
    from secondguess.studies.raters import revoke

    revoke(*locate_study(study, workspace), rater)


@documented(ServeOptions)
def serve(
    study: str | Study | None = None,
    *,
    host: str = ServeOptions.host,
    port: int = PORT,
    workspace: Folder = None,
    wait: bool = True,
) -> RatingServer:
    """Serve the rating pages, and nothing else.

    Parameters
    ----------
    study : str or Study
        The study to serve. Default: every study.
    port : int
        The port that the links, or your proxy, lead to.

    Returns
    -------
    RatingServer
        It has `url` and `stop()`.

    Examples
    --------
    >>> with secondguess.study.serve("pilot", port=8731, wait=False) as server:
    ...     server.url
    'http://127.0.0.1:8731'
    """
    from secondguess.studies.rating.serving import serve_raters

    found = None if study is None else show(study, workspace=workspace)
    return keep_serving(serve_raters(found.database if found else database_of(workspace), found, host, port), wait)


@documented()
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
    """Write a line for each answer.

    Parameters
    ----------
    out : file
        A .csv, .parquet or .jsonl file.
    texts : bool
        Include the texts.
    comments : bool
        Include the comments.
    history : bool
        Add the practice, and answers that were changed.

    Returns
    -------
    Path

    Examples
    --------
    >>> secondguess.study.export("pilot", "answers.csv").name
    'answers.csv'
    """
    from secondguess.data.formats.writers import table_output, write_table
    from secondguess.studies.answers import answer_table

    found = show(study, workspace=workspace)
    output = table_output(out, "study export", found.database.origin, force=force)
    write_table(answer_table(found, texts=texts, comments=comments, history=history), output)
    return output.path
