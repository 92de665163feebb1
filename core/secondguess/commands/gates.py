"""The commands that certify a threshold, and put new texts through it."""

from pathlib import Path
from typing import Any

from secondguess.data.columns import Column
from secondguess.data.options import ReadOptions, Source
from secondguess.data.separators import Quoting
from secondguess.gating import folder
from secondguess.gating.certificate import Certificate
from secondguess.gating.promise import Promise
from secondguess.pipeline.cluster import cluster_at
from secondguess.pipeline.file_scoring import score_file
from secondguess.pipeline.gate import Gate
from secondguess.pipeline.gate_making import make_gate
from secondguess.progress import Progress
from secondguess.runs.run import Run
from secondguess.runs.workspace import Folder, Workspace


def gate(
    run: str | Run,
    *,
    risk: float = 0.05,
    confidence: float = 0.95,
    estimator: str | None = None,
    prespecified: bool = False,
    of_class: str | None = None,
    max_missed: float | None = None,
    max_false_flags: float | None = None,
    out: str | Path | None = None,
    force: bool = False,
    workspace: Folder = None,
) -> Certificate:
    """Find the threshold that keeps the error rate among accepted predictions at or below `risk`. It needs no model.

    `max_missed` and `max_false_flags` also bound the errors about `of_class`. The estimator is the recommended one;
    naming another makes the test stricter, unless it was `prespecified`. "Cannot be certified" is a normal answer.
    Only a gate that is certified is saved to the folder `out`, which must be new, empty or an unchanged gate.
    With `force`, it is saved beside whatever else the folder holds.
    """
    promise = Promise(risk, confidence, of_class, max_missed, max_false_flags, estimator, prespecified)
    opened = Workspace(workspace).open_whole(run)
    if out is None:
        return Certificate(opened, promise)
    path, origin = Path(out).expanduser().resolve(), opened.origin
    if path.is_file():
        origin.require_spared(path)
    folder.require_replaceable(path, force=force)
    certificate, files = make_gate(opened, promise)
    if files:
        folder.require_replaceable(path, force=force)
        folder.write_gate(path, files, origin.readers)
        certificate.out = path
    elif folder.is_gate(path):
        certificate.notes.append(f"The earlier gate in {path} is left as it was, with its own promise.")
    return certificate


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
    trust_remote_code: bool = False,
    device: str = "auto",
    precision: str = "auto",
    ray: str | None = None,
    ray_workers: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Write each row of `data` with its prediction, confidence, uncertainty and decision to `out`, in order.

    `out` is a .parquet, .csv or .jsonl file, or with no extension a folder of Parquet shards. It appears when all is
    done, and repeating a call that was stopped resumes it. `model` says where the gate's own model is, if it has
    moved. Without `force`, only an earlier output of `score` that has not changed is replaced. The result is
    what `--json` prints.
    """
    report = Progress(show=progress)
    if not isinstance(gate, Gate):
        loading: dict[str, Any] = {"trust_remote_code": trust_remote_code, "device": device, "precision": precision}
        gate = Gate(gate, model=model, tokenizer=tokenizer, progress=report, **loading)
    options = ReadOptions(
        text, pair, encoding=encoding, quoting=quoting, header=header, separator=separator, sheet=sheet
    )
    with cluster_at(ray, ray_workers) as cluster:
        return score_file(gate, data, Path(out).expanduser().absolute(), options, report, cluster, force=force)
