"""The commands that say what a model's problems are, and which of its training labels are wrong."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondguess.api.parameters import documented
from secondguess.declaring import as_list
from secondguess.diagnosis.options import Hypothesis, SearchOptions
from secondguess.errors import OptionError
from secondguess.messages import Message
from secondguess.options import Loading, Settings
from secondguess.progress import Progress

if TYPE_CHECKING:
    from secondguess.diagnosis.results import Problems
    from secondguess.diagnosis.training_review import Audit
    from secondguess.run import Run
    from secondguess.store.workspace import Folder


@documented(Settings, Loading, SearchOptions, Hypothesis)
def problems(
    run: str | Run,
    *,
    phrase: str | None = None,
    about: str | None = None,
    where: str | None = None,
    of_class: str | None = None,
    keep: bool = False,
    forget: str | None = None,
    encoder: str | None = None,
    out: str | Path | None = None,
    force: bool = False,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    workspace: Folder = None,
    progress: bool = True,
) -> Problems:
    """Name the kinds of text that the model fails on, each with its cause and what to do.

    An analysis has already found them. They are looked for here only in an older run, or with another `encoder`.

    Parameters
    ----------
    keep : bool
        Keep the hypothesis, and test it on every run of these rows.
    forget : str
        Remove the kept hypothesis with this id, such as H2.
    out : file
        Write the list to this .parquet, .csv or .jsonl file.

    Returns
    -------
    Problems

    Examples
    --------
    >>> found = secondguess.problems("reviews", where="shop=north")
    >>> found[0].name
    'Texts with a negation (not)'
    >>> found.hypotheses[0].confirmed
    False
    """
    hypothesis, loading = Hypothesis.of(locals()), Loading.of(locals())
    if keep and not hypothesis.changed():
        raise OptionError("keep", "needs a hypothesis.", "Give {phrase}, {about}, {where} or {of_class}.")
    from secondguess.data.formats.writers import table_output
    from secondguess.diagnosis import hypotheses
    from secondguess.diagnosis.discovery import with_problems
    from secondguess.diagnosis.results import Problems
    from secondguess.files.outputs import Origin
    from secondguess.models.sentences import Sentences
    from secondguess.run import Run
    from secondguess.store.database import Database
    from secondguess.store.workspace import Workspace

    opened = with_problems(Run.open(run, workspace), encoder, loading, Progress(show=progress))
    database, unkept = Database(Workspace.around(opened.folder, workspace).root), []
    origin = Origin.of_all([opened.origin, database.origin])
    if out is not None:  # A file that cannot be written is refused before anything is kept or forgotten.
        table_output(out, "problems", origin, force=force)
    if forget is not None:
        hypotheses.forget_guess(database, opened, forget)
    if hypothesis.changed():
        guess = hypotheses.guess_for(opened, hypothesis, lambda encoder, text: Sentences(encoder)([text])[0])
        unkept.append(hypotheses.tested(opened, guess))
        if keep:
            hypotheses.keep_guess(database, opened, guess)
    tested = ([] if keep else unkept) + hypotheses.kept_hypotheses(database, opened)
    found = Problems(opened, tested, origin)
    if out is not None:
        found.export(out, force=force)
    return found


@documented()
def audit(
    run: str | Run,
    *,
    out: str | Path | None = None,
    accept: str | Sequence[str] | None = None,
    corrected: str | Path | None = None,
    force: bool = False,
    workspace: Folder = None,
) -> Audit:
    """Rank the training rows by how likely their label is to be wrong, and write the file with your corrections.

    Parameters
    ----------
    out : file
        Write the ranking to this .parquet, .csv or .jsonl file.
    accept : str or list
        Mark the training rows of these problems, such as P1,P3, with their suggested labels.
    corrected : file
        Write the training file with the marked labels corrected, in one of the same formats.

    Returns
    -------
    Audit

    Examples
    --------
    >>> len(secondguess.audit("reviews", out="doubts.csv").ranking())
    300
    """
    from secondguess.data.formats.writers import table_output
    from secondguess.diagnosis.discovery import with_problems
    from secondguess.diagnosis.training_review import Audit, require_training_rows
    from secondguess.run import Run
    from secondguess.store.database import Database
    from secondguess.store.workspace import Workspace

    require_training_rows(opened := Run.open(run, workspace))
    opened = with_problems(opened, None, Loading(), Progress(show=False))
    found = Audit(Database(Workspace.around(opened.folder, workspace).root), opened)
    # Nothing is marked or written if any part is going to be refused.
    for problem in as_list(accept):
        found.rows_of(problem)
    outputs = {"audit": out, Audit.COMMAND: corrected}
    paths = [
        table_output(file, name, opened.origin, force=force).path.resolve()
        for name, file in outputs.items()
        if file is not None
    ]
    if len(set(paths)) < len(paths):
        raise OptionError("corrected", "must be another file than the ranking.")
    for problem in as_list(accept):
        found.accept(problem)
    if corrected is not None:
        found.export(corrected, force=force)
        if not (found.marks["verdict"] == "wrong_label").any():
            advice = "Mark rows on the Review page, or pass {accept}."
            found.warnings.append(str(Message("No row is marked as wrong, so no label has changed.", advice)))
    if out is not None:
        found.write_ranking(out, force=force)
    return found
