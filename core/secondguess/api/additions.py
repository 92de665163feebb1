"""The commands that add to a stored run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from secondguess.api.parameters import documented
from secondguess.options import Column, Loading, Quoting, ReadOptions, Settings
from secondguess.progress import Progress
from secondguess.saliency.options import ExplainOptions
from secondguess.shift.options import AttackOptions
from secondguess.sweeps.options import Numbers, SweepOptions

if TYPE_CHECKING:
    from secondguess.data.labels import LabelMap
    from secondguess.data.sources import Source
    from secondguess.run import Run, Runs
    from secondguess.store.workspace import Folder


@documented(Settings, Loading, ExplainOptions)
def explain(
    run: str | Run,
    *,
    rows: int = ExplainOptions.rows,
    failures: int | None = None,
    also: int | Sequence[int] = (),
    methods: str | Sequence[str] | None = None,
    seed: int | None = None,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    workspace: Folder = None,
    progress: bool = True,
) -> Run:
    """Find the words that decided a run's predictions by each method, and measure which method is faithful.

    The figures come from a seeded sample of test rows alone. Stored maps are kept, so a repeat resumes.

    Returns
    -------
    Run
        With each method's figures in its `saliency`.

    Examples
    --------
    >>> run = secondguess.explain("reviews", rows=3, methods="occlusion", progress=False)
    >>> run.saliency["occlusion"]["rows"]
    3
    """
    options, loading = ExplainOptions.of(locals()), Loading.of(locals())
    from secondguess.run import Run
    from secondguess.saliency.explaining import explain_stored

    explain_stored(opened := Run.open(run, workspace), options, loading, Progress(show=progress))
    return opened.reopened()


@documented(ReadOptions, Settings, Loading, AttackOptions)
def attack(
    run: str | Run,
    *,
    kinds: str | Sequence[str] | None = None,
    rows: int = AttackOptions.rows,
    budget: int = AttackOptions.budget,
    min_similarity: float = AttackOptions.min_similarity,
    check_rows: int = AttackOptions.check_rows,
    shared_with: Runs = (),
    replay: Runs = (),
    shift: Source | None = None,
    text: Column | None = None,
    pair: Column | None = None,
    label: Column | None = None,
    label_map: LabelMap | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    seed: int = AttackOptions.seed,
    workspace: Folder = None,
    progress: bool = True,
) -> Run:
    """Measure a run's accuracy and calibration on adversarial, mistyped or otherwise shifted texts.

    Parameters
    ----------
    kinds : str or list
        Some of synonyms, typos and casing, with commas between them. Default: all, or none with `replay` or `shift`.
    shared_with : list of str or Run
        Attack this run too, on the same rows, and measure all on one shared set.
    replay : list of str or Run
        Take this run's adversarial texts.
    shift : file
        A labelled file of shifted texts. The options for reading data are for this file.

    Returns
    -------
    Run
        With the results on each set in its `shifts`.

    Examples
    --------
    >>> run = secondguess.attack("reviews", kinds="typos", rows=20, progress=False)
    >>> run.shifts["typos"]["rows"]
    20
    """
    options, loading, columns = AttackOptions.of(locals()), Loading.of(locals()), ReadOptions.of(locals())
    from secondguess.run import Run
    from secondguess.shift.attack import KINDS, AttackRequest, parse_kinds, run_attack

    subject = Run.open(run, workspace)
    others, replayed = (Run.open_each(runs, workspace) for runs in (shared_with, replay))
    if kinds is None:
        kinds = KINDS if others or (not replayed and shift is None) else ()
    request = AttackRequest(
        [subject, *others], parse_kinds(kinds), options, replayed, shift, loading, columns, label_map
    )
    run_attack(request, Progress(show=progress))
    return subject.reopened()


@documented(Settings, Loading, SweepOptions)
def sweep(
    run: str | Run,
    *,
    penalties: Numbers = SweepOptions.penalties,
    atoms: Numbers = SweepOptions.atoms,
    shares: Numbers = SweepOptions.shares,
    mc_passes: Numbers = SweepOptions.mc_passes,
    adopt: bool = SweepOptions.adopt,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    workspace: Folder = None,
    progress: bool = True,
) -> Run:
    """Try SUE's and MC dropout's settings on a run's stored outputs, and choose on dev.

    Only dropout passes that the run lacks need the model. A repeat resumes.

    Returns
    -------
    Run
        With a line for each setting in its `sweep`.

    Examples
    --------
    >>> run = secondguess.sweep("reviews", penalties=[0.05, 0.1], atoms=8, shares=0.2, mc_passes=0, progress=False)
    >>> run.sweep["sue_penalty"].tolist()
    [0.05, 0.1]
    """
    options, loading = SweepOptions.of(locals()), Loading.of(locals())
    from secondguess.run import Run
    from secondguess.sweeps.sweeping import sweep_stored

    sweep_stored(opened := Run.open(run, workspace), options, loading, Progress(show=progress))
    return opened.reopened()
