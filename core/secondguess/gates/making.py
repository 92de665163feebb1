"""Turning a certified promise into the files of a gate. It needs no model."""

from pathlib import Path
from typing import Any

import numpy as np

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.refitting import estimators_in, fit_again, stored_outputs
from secondguess.errors import UserError
from secondguess.estimators import ESTIMATORS, Estimator
from secondguess.estimators.cross_fitting import score_parts
from secondguess.gates import drift, folder
from secondguess.gates.certificate import Certificate
from secondguess.gates.options import Promise
from secondguess.options import Effect, Truncation
from secondguess.store.stages import StageStore

SAFE_MARGIN = 1.0
"""For a run that did not keep how far bf16 moved its logits."""


def certify(run: BaseRun, promise: Promise, out: str | Path | None, *, force: bool) -> Certificate:
    """Test the promise, and save a gate in the folder `out` if it holds."""
    if out is None:
        return Certificate(run, promise)
    path, origin = Path(out).expanduser().resolve(), run.origin
    if path.is_file():
        origin.require_spared(path)
    folder.require_replaceable(path, force=force)
    certificate, files = make_gate(run, promise)
    if files:
        folder.require_replaceable(path, force=force)
        folder.write_gate(path, files, origin.readers)
        certificate.out = path
    elif folder.is_gate(path):
        certificate.notes.append(f"The earlier gate in {path} is left as it was, with its own promise.")
    return certificate


def make_gate(run: BaseRun, promise: Promise) -> tuple[Certificate, dict[str, bytes]]:
    """The certificate, and the gate's files by name, of which there are none unless it is certified."""
    run.require("model", "A saved gate")
    certificate = Certificate(run, promise)
    if not certificate.certified:
        return certificate, {}
    store = run.store()
    estimator = _estimator(run, store, certificate.estimator)
    if estimator.learns:
        # Another device or release may have fitted the run's, so it is this one's scores that are certified.
        fit_again(store, estimator, np.asarray)
        scores, unseen = (
            run.scores[estimator.key].to_numpy(copy=True),
            np.flatnonzero(run.rows["split"] != "calibration"),
        )
        outputs = stored_outputs(store, "outputs", estimator)
        scores[unseen] = score_parts([(estimator, unseen)], outputs, np.asarray, with_terms=False).scores[unseen]
        certificate = Certificate(run, promise, scores)
    if not certificate.certified:
        return certificate, {}
    return certificate, folder.gate_files(_fields(certificate, estimator), estimator.saved())


def _estimator(run: BaseRun, store: StageStore, key: str) -> Estimator:
    found = [one for one in estimators_in(store, run.record.settings) if one.key == key]
    if key not in ESTIMATORS:
        raise UserError(f"The estimator '{key}' is not registered here. Name its module in SECONDGUESS_PLUGINS.")
    if not found or store[f"scores.{key}"].record.version != found[0].version:
        raise UserError(f"{run.estimator_name(key)} cannot be fitted again from this run. Repeat the analysis.")
    return found[0]


def _fields(certificate: Certificate, estimator: Estimator) -> dict[str, Any]:
    """Those of its `GateRecord`."""
    run, read = certificate.run, certificate.run.stage("outputs").info
    model = dict(run.record.model, in_memory=run.record.command is None)
    if (run.folder / "model").is_dir():
        model["moved_to"] = str((run.folder / "model").resolve())
    settings = run.record.settings.affecting(Effect.TASK, Effect.READING, Effect.ARITHMETIC, Effect.SAMPLING)
    if run.record.model.kind == "huggingface":  # What was left open is stored as the first pass settled it.
        settings |= {name: read[name] for name in (*Truncation.declared(), "precision")}
    assert certificate.threshold is not None
    return {
        "model": model,
        "classes": run.classes,
        "columns": {"text": run.record.data.columns.text, "pair": run.record.data.columns.pair},
        "settings": settings,
        "safe_margin": read["safe_margin"] or SAFE_MARGIN,
        "probabilities": run.calibrated_variant,
        "temperature": run.calibrated_temperature,
        "estimator": {"key": estimator.key, "version": estimator.version, "options": estimator.options()},
        "threshold": certificate.threshold,
        "accepts_truncated": certificate.evidence.accepts_truncated,
        "certificate": {name: value for name, value in certificate.summary().items() if name != "out"},
        "reference": drift.reference_of(certificate.test_scores, certificate.threshold, len(certificate.counted)),
    }
