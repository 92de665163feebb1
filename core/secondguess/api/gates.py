"""The commands that certify a threshold, and put new texts through it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondguess.api.parameters import documented
from secondguess.gates.options import Promise
from secondguess.options import Column, Loading, Quoting, ReadOptions, Settings
from secondguess.progress import Progress

if TYPE_CHECKING:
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


@documented(ReadOptions, Settings, Loading)
def score(
    gate: str | Path | Gate,
    data: Source,
    *,
    out: str | Path,
    force: bool = False,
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
    progress: bool = True,
) -> dict[str, Any]:
    """Give each new text its prediction, confidence and uncertainty, and accept or defer it.

    The output appears when all is done, and repeating a call that was stopped resumes it.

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
        How many `rows` were `accepted` and `deferred`, whether they have `drifted`, and any `warnings`.

    Examples
    --------
    >>> _ = secondguess.gate("reviews", risk=0.3, out="gate")
    >>> secondguess.score("gate", "reviews.csv", out="decisions.csv", progress=False)["rows"]
    600
    """
    options, loading = ReadOptions.of(locals()), Loading.of(locals())
    from secondguess.gates.file_scoring import score_file
    from secondguess.gates.gate import Gate
    from secondguess.inference.cluster import cluster_at

    shown = Progress(show=progress)
    loaded = gate if isinstance(gate, Gate) else Gate(gate, **vars(loading), precision=precision, progress=shown)
    with cluster_at(ray, ray_workers) as cluster:
        return score_file(loaded, data, Path(out).expanduser().absolute(), options, shown, cluster, force=force)
