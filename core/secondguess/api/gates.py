"""The commands that certify a threshold, and put new texts through it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondguess.api.parameters import documented
from secondguess.gates.options import Promise, Sampling
from secondguess.options import Column, Labels, Loading, Quoting, ReadOptions, Settings
from secondguess.progress import Progress

if TYPE_CHECKING:
    from secondguess.data.labels import LabelMap
    from secondguess.data.sources import Source
    from secondguess.gates.certificate import Certificate
    from secondguess.gates.gate import Gate
    from secondguess.run import Run
    from secondguess.store.workspace import Folder


@documented(Promise)
def gate(
    run: str | Run,
    *,
    risk: float = Promise.risk,
    confidence: float = Promise.confidence,
    estimator: str | None = None,
    prespecified: bool = Promise.prespecified,
    of_class: str | None = None,
    max_missed: float | None = None,
    max_false_flags: float | None = None,
    unfamiliar: float = Promise.unfamiliar,
    shortlist_rate: float = Promise.shortlist_rate,
    shortlist_by_class: bool = Promise.shortlist_by_class,
    out: str | Path | None = None,
    force: bool = False,
    workspace: Folder = None,
) -> Certificate:
    """Certify a threshold for an error rate, and say how much it automates.

    It needs no model. "Cannot be certified" is a normal answer.

    Parameters
    ----------
    out : folder
        Save the gate there, if it is certified. The folder must be new, empty or an unchanged gate.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> secondguess.gate("reviews", risk=0.3, out="gate").certified
    True
    """
    promise = Promise.of(locals())
    from secondguess.gates.making import certify
    from secondguess.run import Run

    return certify(Run.open(run, workspace, whole=True), promise, out, force=force)


@documented(ReadOptions, Settings, Loading, Sampling)
def score(
    gate: str | Path | Gate,
    data: Source,
    *,
    out: str | Path,
    force: bool = False,
    sample: str | Path | None = None,
    sample_rows: int | None = None,
    text: Column | None = None,
    pair: Column | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    precision: str = Settings.precision,
    ray: str | None = None,
    ray_workers: int | None = None,
    workspace: Folder = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Accept or defer each new text, estimate the accuracy, and say whether the promise is in doubt.

    The output appears when all is done, and repeating a call that was stopped resumes it. The command exits with 3 when
    the promise is in doubt.

    Parameters
    ----------
    gate : folder or Gate
        A folder that the gate command saved.
    out : file
        A .parquet, .csv or .jsonl file, or with no extension a folder of Parquet shards.
    precision : {auto, bf16, fp32}
        auto takes the gate's own.

    Returns
    -------
    dict
        How many `rows` were `accepted` and `deferred`, the `estimated_accuracy`, whether they have `drifted`,
        whether the promise is `in_doubt`, and any `warnings`.

    Examples
    --------
    >>> _ = secondguess.gate("reviews", risk=0.3, out="gate")
    >>> secondguess.score("gate", "reviews.csv", out="decisions.csv", progress=False)["rows"]
    600
    """
    options, loading, sampling = ReadOptions.of(locals()), Loading.of(locals()), Sampling.of(locals())
    from secondguess.gates.file_scoring import score_file
    from secondguess.gates.gate import Gate
    from secondguess.gates.history import history_in
    from secondguess.inference.cluster import cluster_at

    shown = Progress(show=progress)
    loaded = gate if isinstance(gate, Gate) else Gate(gate, **vars(loading), precision=precision, progress=shown)
    with cluster_at(ray, ray_workers) as cluster:
        path, history = Path(out).expanduser().absolute(), history_in(workspace)
        return score_file(loaded, data, path, options, shown, cluster, force=force, sampling=sampling, history=history)


@documented(ReadOptions, Settings, Loading)
def confirm(
    gate: str | Path | Gate,
    data: Source,
    *,
    out: str | Path | None = None,
    force: bool = False,
    text: Column | None = None,
    pair: Column | None = None,
    label: Column | None = None,
    label_map: LabelMap | None = None,
    ignore_label: Labels | None = None,
    out_of_scope: Labels | None = None,
    encoding: str | None = None,
    quoting: Quoting | None = None,
    header: bool | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = Settings.trust_remote_code,
    device: str = Settings.device,
    precision: str = Settings.precision,
    workspace: Folder = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Test a gate's promise on a labelled random sample of new texts, or certify a stricter threshold on it.

    The command exits with 3 unless the promise is confirmed or a stricter gate is saved.

    Parameters
    ----------
    gate : folder or Gate
        A folder that the gate command saved.
    data : file or DataFrame
        The sample that score wrote, with its labels filled in, or any other random sample.
    out : folder
        If a threshold is certified, save a gate there that goes by this sample. It may be the gate's own folder.
    precision : {auto, bf16, fp32}
        auto takes the gate's own.

    Returns
    -------
    dict
        The `outcome`, which is confirmed, broken or undecided, the `risk` that was found, and any `threshold` that
        is `certified`.

    Examples
    --------
    >>> _ = secondguess.gate("reviews", risk=0.3, out="gate")
    >>> secondguess.confirm("gate", "reviews.csv", progress=False)["outcome"]
    'confirmed'
    """
    options, loading = ReadOptions.of(locals()), Loading.of(locals())
    from secondguess.gates.confirming import confirm_gate
    from secondguess.gates.gate import Gate
    from secondguess.gates.history import history_in

    shown = Progress(show=progress)
    loaded = gate if isinstance(gate, Gate) else Gate(gate, **vars(loading), precision=precision, progress=shown)
    return confirm_gate(loaded, data, options, label_map, out, shown, force=force, history=history_in(workspace))
