"""The command that tries the estimators' settings."""

from typing import Any

from secondguess.pipeline.stored_run import model_of, opened
from secondguess.pipeline.sweeping import PAPER_ATOMS, PAPER_PASSES, PAPER_PENALTIES, PAPER_SHARES, Grid, Numbers, Sweep
from secondguess.progress import Progress
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Workspace


def sweep(
    run: str | Run,
    *,
    penalties: Numbers = PAPER_PENALTIES,
    atoms: Numbers = PAPER_ATOMS,
    shares: Numbers = PAPER_SHARES,
    mc_passes: Numbers = PAPER_PASSES,
    adopt: bool = False,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = False,
    device: str = "auto",
    workspace: Folder = None,
    progress: bool = True,
) -> Run:
    """Try SUE's and MC dropout's settings on a stored run, and give the run with the results in its `sweep`.

    The defaults are the SUE paper's grid. The choice is made on dev, and `adopt` makes it the run's own. Only
    dropout passes that the run lacks need the model; `mc_passes=0` leaves those estimators out. A repeat resumes.
    """
    grid, stored, shown = (
        Grid.of(penalties, atoms, shares, mc_passes),
        Workspace(workspace).open(run),
        Progress(show=progress),
    )
    source = None if model is None else model_of(stored, model, tokenizer)
    with opened(stored, source, shown, device=device, trust_remote_code=trust_remote_code) as target:
        (work := Sweep(target, grid, shown)).measure()
        if adopt:
            work.adopt()
    return Run(stored.folder)
