"""Testing a gate's promise on a labelled sample of new texts, and tightening its threshold if that is what it takes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.analysis.plan import hash_dataset
from secondguess.analysis.terms import whole_texts
from secondguess.data.columns import NO_PAIR
from secondguess.data.dataset import Dataset, pairs_of, read_dataset
from secondguess.data.formats.writers import unescaped
from secondguess.data.label_sets import known_labels
from secondguess.data.labels import LabelMap, parse_label_map
from secondguess.data.sources import Source
from secondguess.data.splits import number_texts
from secondguess.data.unusable_labels import with_usable_labels
from secondguess.errors import UserError
from secondguess.files.outputs import Origin
from secondguess.files.permissions import Readers, narrowest, readers_of, readers_of_source
from secondguess.files.writing import strict_json
from secondguess.gates import folder
from secondguess.gates.bounds import bounds_on
from secondguess.gates.deciding import Decision
from secondguess.gates.drift import Reference
from secondguess.gates.gate import Gate
from secondguess.gates.history import note_batch
from secondguess.gates.options import Promise
from secondguess.gates.shortlists import floors_for
from secondguess.metrics.binomial import rate_interval, upper_bound
from secondguess.metrics.certification import Candidates, last_certified
from secondguess.models.sentences import ENCODER_FOLDER
from secondguess.options import ReadOptions
from secondguess.phrasing import count
from secondguess.progress import Progress
from secondguess.store.database import Database
from secondguess.task import NO_CLASS

OWN_SHARE = 0.6
"""Of the allowed chance of a false promise, for the gate's own threshold. The stricter ones share the rest."""
STRICTER = np.arange(3, 10) / 10
"""The shares of the accepted rows that the stricter thresholds keep."""
RENEWED = ("format_version", "release", "created", "arrays")


def confirm_gate(
    gate: Gate,
    data: Source,
    options: ReadOptions,
    label_map: LabelMap | None,
    out: str | Path | None,
    progress: Progress,
    *,
    force: bool,
    history: Database | None,
) -> dict[str, Any]:
    path, readers = None if out is None else Path(out).expanduser().resolve(), readers_of_source(data)
    if path:
        if path.is_file() and isinstance(data, str | Path):
            Origin((Path(data).expanduser(),), role="the labelled sample").require_spared(path)
        folder.require_replaceable(path, force=force)
    options = options if gate.has_pairs or options.pair else replace(options, pair=NO_PAIR)
    labels = gate.record.labels | parse_label_map(label_map)
    sample = read_dataset(data, options, obey_split_column=False, multi_label=known_labels(gate.record.task, labels))
    tested = Confirmation(gate, sample, labels, progress)
    found = tested.summary()
    warnings, is_saved = list(found.pop("warnings")), path is not None and found["certified"]
    if path and is_saved:
        tested.save(path, readers)
    if history:
        warnings += note_batch(history.for_readers(readers), gate.title, "labelled", tested.name, tested.digest, found)
    return found | {"out": str(path) if is_saved else None, "warnings": warnings}


class Confirmation:
    """The `outcome` is `confirmed`, `broken` or `undecided`. `threshold` is the most lenient that is certified."""

    def __init__(self, gate: Gate, data: Dataset, label_map: dict[str, str], progress: Progress) -> None:
        self._gate, self._promise = gate, Promise.stored(gate.certificate["promise"])
        self._data = data = with_usable_labels(_checked(gate, data), gate.classes, label_map)
        self.name, self.digest = data.name, hash_dataset(data)
        outside = [data.out_of_scope.rows.assign(label=NO_CLASS)] if data.out_of_scope else []
        texts = pd.concat([data.rows.assign(label=data.outcomes(gate.record.task, label_map)), *outside])
        texts = texts.assign(**{name: texts[name].map(unescaped) for name in ("text", "text_pair")})
        batch = gate.runner.encode(
            texts["text"].tolist(), pairs_of(texts), work := f"Scoring {count(len(texts), 'row')}"
        )
        with progress.task(work) as advance:
            rows, self._probabilities = gate.work.judge(gate.runner, batch, advance)
        self._texts, rows["label"] = whole_texts(texts), texts["label"].to_numpy()
        gated = rows["score"].where(rows["accepted"], np.inf)
        self._rows = rows = rows.assign(wrong=rows["label"] != rows["prediction"], is_test=True, gated=gated)
        self._counted = np.unique(number_texts(texts["text"], texts["text_pair"]), return_index=True)[1]

        # The candidates come from the scores alone, so the labels are still free to test them.
        candidates, allowance = _candidates(gated.to_numpy(), gate.threshold), 1 - self._promise.confidence
        watched = gate.classes.index(gate.certificate["watched_class"])
        self._bounds = bounds_on(rows, self._counted, self._promise.limits, gate.record.task, watched, candidates)
        self._position = last_certified(candidates, [*self._bounds.values()], allowance)
        self.threshold = None if self._position is None else float(candidates.thresholds[self._position])
        level = allowance / len(self._bounds)
        is_broken = any(
            1 - upper_bound(one.trials[-1] - one.events[-1], one.trials[-1], level) > one.limit
            for one in self._bounds.values()
        )
        self.outcome = "confirmed" if self.threshold == gate.threshold else "broken" if is_broken else "undecided"

    def summary(self) -> dict[str, Any]:
        rows, bound = self._rows, self._bounds["risk"]
        accepted, kept = rows[rows["accepted"]], self._kept()
        risk = accepted["wrong"].mean()
        return strict_json(
            {
                "outcome": self.outcome,
                "rows": len(rows),
                "accuracy": float(1 - rows["wrong"].mean()),
                "accepted": len(accepted),
                "errors": int(accepted["wrong"].sum()),
                "risk": float(risk),
                "risk_interval": list(map(float, rate_interval(risk * bound.trials[-1], bound.trials[-1]))),
                "risk_bound": self._promise.risk,
                "coverage": len(accepted) / len(rows),
                "certified": self.threshold is not None,
                "threshold": self.threshold,
                "certified_coverage": None if self.threshold is None else float(kept["accepted"].mean()),
                "warnings": self._data.warnings,
            }
        )

    def save(self, path: Path, readers: Readers) -> None:
        """A gate with the certified threshold, which compares later batches with this sample."""
        gate, record, rows, at = self._gate, self._gate.record, self._kept(), self._position
        assert self.threshold is not None
        bound, topics = self._bounds["risk"], len(record.reference.topics or [1])
        evidence = {"rows": len(self._counted), "accepted": int(bound.trials[at]), "errors": int(bound.events[at])}
        certificate = {name: gate.certificate[name] for name in ("run", "estimator", "promise", "watched_class")} | {
            "certified": True,
            "confirmed_on": self.name,
            "threshold": self.threshold,
            "coverage": float(rows["accepted"].mean()),
            "risk_bound": self._promise.risk,
            "test_risk": float(rows["wrong"][rows["accepted"]].mean()),
            "evidence": evidence,
        }
        fields: dict[str, Any] = {name: value for name, value in record if name not in RENEWED} | {
            "threshold": self.threshold,
            "certificate": certificate,
            "reference": Reference.of(rows, len(self._counted), self.threshold, topics, record.task),
            "errors": record.errors and record.errors.anchored(rows, len(self._counted) / len(rows)),
            "shortlist_floors": self._shortlist_floors(rows),
        }
        if (own := gate.folder / "model").is_dir():
            fields["model"] = record.model.model_copy(update={"moved_to": str(own.resolve())})
        if record.encoder and (own := gate.folder / ENCODER_FOLDER).is_dir():
            fields["encoder"] = record.encoder.model_copy(update={"name": str(own.resolve())})
            if record.model.encoder:
                fields["model"] = fields["model"].model_copy(update={"encoder": fields["encoder"]})
        readers = narrowest([readers, readers_of(gate.folder / folder.RECORD)])
        folder.write_gate(path, folder.gate_files(fields, gate.arrays | folder.term_arrays(self._texts)), readers)

    def _kept(self) -> pd.DataFrame:
        """The rows, as the certified threshold decides them."""
        return self._rows.assign(
            accepted=self._rows["gated"] <= (-np.inf if self.threshold is None else self.threshold)
        )

    def _shortlist_floors(self, rows: pd.DataFrame) -> list[float] | None:
        """A floor stays as it was where the sample has too few deferred rows to set it."""
        deferred, task = (~rows["accepted"] & (rows["label"] != NO_CLASS)).to_numpy(), self._gate.record.task
        floors = floors_for(self._probabilities[deferred], rows["label"].to_numpy()[deferred], task, self._promise)
        return np.where(floors > 0, floors, self._gate.record.shortlist_floors or 0.0).tolist()


def _candidates(gated: np.ndarray, own: float) -> Candidates:
    accepted = gated[np.isfinite(gated)]
    stricter = np.unique(np.quantile(accepted, STRICTER, method="inverted_cdf")) if len(accepted) else accepted
    stricter = stricter[stricter < accepted.max(initial=-np.inf)]
    weights = np.append(np.full(len(stricter), (1 - OWN_SHARE) / max(len(stricter), 1)), OWN_SHARE)
    return Candidates(np.append(stricter, own), weights / weights.sum())


def _checked(gate: Gate, data: Dataset) -> Dataset:
    if (data.columns.pair is not None) != gate.has_pairs:
        kind = "pairs of" if gate.has_pairs else "single"
        raise UserError(f"This gate was certified on {kind} texts.", "Name the second text, or none, with {pair}.")
    if data.columns.label in Decision._fields:
        raise UserError(
            f"The column '{data.columns.label}' holds the gate's own answers, which cannot test it.",
            "Name the column of people's labels with {label}.",
        )
    return data
