"""Working out what the other pages will need, while the viewer reads the first."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from secondguess.analysis import atoms, slices
from secondguess.caching import cached
from secondguess.diagnosis.layout import problem_layout
from secondguess.diagnosis.results import problems_of_atoms
from secondguess.diagnosis.stored import PROBLEMS
from secondguess.errors import UserError
from secondguess.gates.evidence import evidence_of
from secondguess.run import Run
from secondguess.serving import access
from secondguess_dashboard import cache

LEAST_ROWS = 2000
"""A smaller run's pages are quick anyway."""
THREAD = "reading ahead"


@cached()
def read_ahead(run: Run) -> None:
    """Once for each state of a run. A page that asks for one of these meanwhile waits for that one computation."""
    if run.status == "complete" and len(run.rows) >= LEAST_ROWS and run.has("labels"):
        queue = cache.queue(run)
        steps = [partial(step, run) for step in (slices.slice_table, atoms.atom_table, problems_of_atoms, evidence_of)]
        steps += [partial(run.embedding_map, "pca"), partial(getattr, queue, "order")]
        if run.has_stage(PROBLEMS):
            steps.append(partial(problem_layout, run, "pca" if access.is_read_only() else "tsne"))
        threading.Thread(target=_carry_out, args=[steps], name=THREAD, daemon=True).start()


def _carry_out(steps: list[Callable[[], object]]) -> None:
    for step in steps:
        with suppress(UserError, OSError):  # The page that needs it says what is wrong.
            step()
