"""Turning a certified promise into the files of a gate. It needs no model."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.refitting import estimators_in, fit_again, stored_outputs
from secondguess.analysis.terms import whole_texts
from secondguess.analysis.text_stages import OUT_OF_SCOPE, encoder_in
from secondguess.declaring import Effect
from secondguess.errors import UserError
from secondguess.estimators import ESTIMATORS, Estimator, Outputs
from secondguess.estimators.cross_fitting import score_parts
from secondguess.gates import folder
from secondguess.gates.accuracy import ErrorModel
from secondguess.gates.certificate import Certificate
from secondguess.gates.drift import Reference
from secondguess.gates.options import Promise
from secondguess.models.info import TRANSFORMERS_KINDS
from secondguess.options import Truncation
from secondguess.saliency.map_store import head_in
from secondguess.saliency.methods.distilled import Distilled
from secondguess.saliency.stored import HEAD, usual_method
from secondguess.store.stages import StageStore

MOST_WATCHED = 20_000
"""Of the test rows, for what new texts are compared with."""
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
            certificate.rows["score"].to_numpy(copy=True),
            np.flatnonzero(run.rows["split"] != "calibration"),
        )
        scores[unseen] = _scores(estimator, stored_outputs(store, "outputs", estimator), unseen)
        if OUT_OF_SCOPE in store:
            outside = stored_outputs(store, OUT_OF_SCOPE, estimator)
            scores[len(run.rows) :] = _scores(estimator, outside, np.arange(len(outside)))
        certificate = Certificate(run, promise, scores)
    if not certificate.certified:
        return certificate, {}
    arrays = estimator.saved() | folder.term_arrays(whole_texts(run.rows.iloc[_sample(np.flatnonzero(run.is_test))]))
    if certificate.familiarity:
        arrays |= {f"{folder.GUARD}{name}": array for name, array in certificate.familiarity.guard.saved().items()}
    if usual_method(run) == Distilled.key:
        arrays |= {f"{folder.WORD_HEAD}{name}": array for name, array in head_in(store[HEAD])._asdict().items()}
    return certificate, folder.gate_files(_fields(certificate, estimator) | _watch_fields(certificate), arrays)


def _scores(estimator: Estimator, outputs: Outputs, rows: np.ndarray) -> np.ndarray:
    return score_parts([(estimator, rows)], outputs, np.asarray, with_terms=False).scores[rows]


def _sample(positions: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(positions)[:MOST_WATCHED])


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
    settings = run.record.settings.affecting(*(effect for effect in Effect if effect != Effect.SUE))
    if run.record.model.kind in TRANSFORMERS_KINDS:  # What was left open is stored as the first pass settled it.
        settings |= {name: read[name] for name in (*Truncation.declared(), "precision")}
    assert certificate.threshold is not None
    return {
        "model": model,
        "classes": run.classes,
        "multi_label": run.task.multi_label,
        "columns": {"text": run.record.data.columns.text, "pair": run.record.data.columns.pair},
        "settings": settings,
        "safe_margin": read["safe_margin"] or SAFE_MARGIN,
        "probabilities": run.calibrated_variant,
        "temperature": run.calibrated_temperature,
        "estimator": {"key": estimator.key, "version": estimator.version, "options": estimator.options()},
        "threshold": certificate.threshold,
        "accepts_truncated": certificate.evidence.accepts_truncated,
        "certificate": {name: value for name, value in certificate.summary().items() if name != "out"},
        "lineage": uuid.uuid4().hex,
        "labels": run.record.data.label_mapping,
        "encoder": encoder_in(run.store()),
        "novelty_limit": certificate.novelty_limit,
        "shortlist_floors": certificate.shortlist_floors.tolist(),
    }


def _watch_fields(certificate: Certificate) -> dict[str, Any]:
    """Those by which new texts are compared with the test rows, and their accuracy is estimated."""
    run, known, rows = certificate.run, certificate.familiarity, certificate.rows
    rows = rows.assign(topic=known.topics if known else 0).iloc[_sample(np.flatnonzero(rows["is_test"]))]
    inside = rows.index[rows.index < len(run.rows)].to_numpy()
    probabilities = [certificate.probabilities(inside)]
    if len(inside) < len(rows):
        stage, outside = run.stage(OUT_OF_SCOPE), rows.index[len(inside) :] - len(run.rows)
        own = (
            stage.array("head")
            if run.is_tatu
            else run.task.probabilities(stage.array("logits"), run.calibrated_temperature)
        )
        probabilities.append(own[outside])
    rows = rows.assign(confidence=run.task.probability_of(np.concatenate(probabilities), rows["prediction"]))
    assert certificate.threshold is not None
    topics, evidence = len(known.guard.topic_centres) if known else 1, min(len(certificate.counted), len(rows))
    return {
        "reference": Reference.of(rows, evidence, certificate.threshold, topics, run.task),
        "errors": ErrorModel.fit(rows, evidence / len(rows)),
    }
