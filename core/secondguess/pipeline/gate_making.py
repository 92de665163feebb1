"""Turning a certified promise into the files of a gate. It needs no model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from secondguess.errors import UserError
from secondguess.estimators import Estimator
from secondguess.estimators.cross_fitting import score_parts
from secondguess.gating import drift, folder
from secondguess.gating.certificate import Certificate
from secondguess.gating.promise import Promise
from secondguess.pipeline import scoring
from secondguess.pipeline.settings import settings_of
from secondguess.runs.assessment import calibrated_variant
from secondguess.runs.run import Run
from secondguess.runs.stages import StageStore

SAFE_MARGIN = 1.0
"""For a run that did not keep how far bf16 moved its logits."""
MODEL_SETTINGS = ("mc_passes", "mc_dropout", "head_passes", "seed", "trust_remote_code")


def make_gate(run: Run, promise: Promise) -> tuple[Certificate, dict[str, bytes]]:
    """The certificate, and the gate's files by name, of which there are none unless it is certified."""
    run.require("model", "A saved gate")
    certificate = Certificate(run, promise)
    if not certificate.certified:
        return certificate, {}
    store = run.store()
    estimator = _estimator(run, store, certificate.estimator)
    if estimator.learns:
        # Another device or release may have fitted the run's, so it is this one's scores that are certified.
        scoring.fit_again(store, estimator, np.asarray)
        scores, unseen = (
            run.scores[estimator.key].to_numpy(copy=True),
            np.flatnonzero(run.rows["split"] != "calibration"),
        )
        outputs = scoring.stored_outputs(store, "outputs", estimator)
        scores[unseen] = score_parts([(estimator, unseen)], outputs, np.asarray, with_terms=False).scores[unseen]
        certificate = Certificate(run, promise, scores)
    if not certificate.certified:
        return certificate, {}
    return certificate, folder.gate_files(_record(certificate, estimator), estimator.saved())


def _estimator(run: Run, store: StageStore, key: str) -> Estimator:
    found = [one for one in settings_of(run).estimators() if one.key == key and scoring.can_fit_again(store, one)]
    if not found:
        raise UserError(f"{run.estimator_name(key)} cannot be fitted again from this run. Repeat the analysis.")
    return found[0]


def _record(certificate: Certificate, estimator: Estimator) -> dict[str, Any]:
    run, read = certificate.run, certificate.run.stage("outputs").info
    settings, variant = settings_of(run), calibrated_variant(run)
    reading = asdict(settings.reading()) | {name: read[name] for name in asdict(settings.reading()) if name in read}
    model = dict(run.manifest["model"], in_memory=run.manifest.get("command") is None)
    if (run.folder / "model").is_dir():
        model["moved_to"] = str((run.folder / "model").resolve())
    assert certificate.threshold is not None
    return {
        "model": model,
        "classes": run.classes,
        "columns": {role: run.manifest["data"]["columns"][role] for role in ("text", "pair")},
        "settings": {name: run.manifest["settings"].get(name, getattr(settings, name)) for name in MODEL_SETTINGS}
        | reading
        | settings.output_options()
        | {"precision": read["precision"]},
        "safe_margin": read.get("safe_margin") or SAFE_MARGIN,
        "probabilities": variant,
        "temperature": {"raw": 1.0, "scaled": run.evaluation["temperature"], "tatu": model.get("temperature")}[variant],
        "estimator": {"key": estimator.key, "version": estimator.version, "options": estimator.options()},
        "threshold": certificate.threshold,
        "accepts_truncated": certificate.evidence.accepts_truncated,
        "certificate": {name: value for name, value in certificate.summary().items() if name != "out"},
        "reference": drift.reference_of(certificate.test_scores, certificate.threshold, len(certificate.counted)),
    }
