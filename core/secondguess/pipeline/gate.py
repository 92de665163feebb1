"""A saved gate with its model, deciding on new texts."""

from __future__ import annotations

import hashlib
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from secondguess.arrays import softmax
from secondguess.errors import UserError
from secondguess.estimators import ESTIMATORS, Outputs
from secondguess.estimators.cross_fitting import score_parts
from secondguess.gating.drift import DriftWatch
from secondguess.gating.folder import read_gate
from secondguess.phrasing import percent
from secondguess.pipeline import scoring
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.settings import Settings
from secondguess.pipeline.stored_run import MissingModelError, recorded_model, trust_in
from secondguess.progress import Advance, Progress, part_of
from secondguess.tatu.triplet import Texts, as_lists

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier

PIECE_ROWS = 4096


class Decision(NamedTuple):
    """An empty text is deferred, and has None for the rest."""

    prediction: str | None
    confidence: float | None
    """The calibrated probability of the prediction."""
    uncertainty: float | None
    decision: str
    """`accept` or `defer`."""
    truncated: bool
    """Whether the text was too long for the model to read all of it."""

    @property
    def accepted(self) -> bool:
        return self.decision == "accept"


class Gate:
    """`secondguess.load` makes one from a folder that `secondguess.gate` wrote. Threads may share it."""

    def __init__(
        self,
        folder: str | Path,
        *,
        model: Any = None,
        tokenizer: Any = None,
        trust_remote_code: bool = False,
        device: str = "auto",
        precision: str = "auto",
        progress: Progress | None = None,
    ) -> None:
        self.folder = Path(folder).expanduser()
        self.record, arrays = read_gate(self.folder)
        record, owner = self.record, f"the gate '{self.folder.resolve().name}'"
        self.classes: list[str] = record["classes"]
        self.threshold: float = record["threshold"]
        self.estimator: str = record["estimator"]["key"]
        self.certificate: dict[str, Any] = record["certificate"]
        if self.estimator not in ESTIMATORS:
            raise UserError(f"This installation has no estimator '{self.estimator}', which {owner} needs.")
        self._estimator = ESTIMATORS[self.estimator](**record["estimator"]["options"]).restore(arrays)

        stored = record["settings"]
        self.precision = stored["precision"] if precision == "auto" else precision
        chosen: dict[str, Any] = {"device": device, "precision": self.precision}
        Settings(**stored | chosen)  # A mistake is reported before the model is looked for.
        try:
            source = recorded_model(record["model"], self.folder, owner, record["model"]["in_memory"], model, tokenizer)
        except MissingModelError as error:
            raise UserError(
                f"{error.cause} Say where its own model is with --model (for load, gate_model= and tokenizer=), or "
                "analyse the new one and certify that."
            ) from error
        chosen["trust_remote_code"] = trust_in(source, owner, stored["trust_remote_code"], trust_remote_code)
        self._model = ModelWork(source, Settings(**stored | chosen), progress or Progress(show=False))

    def __repr__(self) -> str:
        return f"Gate({self.estimator} <= {self.threshold:.6g}, risk {percent(self.certificate['risk_bound'])})"

    @property
    def has_pairs(self) -> bool:
        return self.record["columns"]["pair"] is not None

    def predict(self, texts: Texts, pairs: Texts | None = None) -> list[Decision]:
        """A decision for each text, in order. It warns if their scores are unlike those it was certified on."""
        texts, pairs = as_lists(texts, pairs, allow_empty=True)
        if (pairs is not None) != self.has_pairs:
            raise UserError(f"This gate was certified on {'pairs of' if self.has_pairs else 'single'} texts.")
        watch, decisions = DriftWatch(self.record["reference"]), list[Decision]()
        for start in range(0, len(texts), PIECE_ROWS):
            piece = slice(start, start + PIECE_ROWS)
            table = self.decide(texts[piece], pairs and pairs[piece])
            watch.add(table["uncertainty"].to_numpy(), start)
            decisions += map(Decision._make, table.astype(object).where(table.notna(), None).itertuples(index=False))
        for warning in watch.warnings(sum(one.accepted for one in decisions), self.certificate["coverage"]):
            warnings.warn(warning, stacklevel=2)
        return decisions

    @cached_property
    def precision_warnings(self) -> list[str]:
        """This loads the model."""
        from secondguess.model.hardware import has_fast_bf16

        certified, device = self.record["settings"]["precision"], self._classifier.device
        if self.precision != certified:
            return [f"The gate was certified in {certified}, so in {self.precision} its scores differ by rounding."]
        if certified == "bf16" and not has_fast_bf16(device):
            return ["The gate was certified in bf16, which is slow on this device. --precision fp32 is quicker."]
        return []

    def decide(self, texts: list[str], pairs: list[str] | None, advance: Advance | None = None) -> pd.DataFrame:
        """A line for each text, with the fields of a `Decision`."""
        size = len(texts)
        filled = [row for row in range(size) if texts[row].strip() and (pairs is None or pairs[row].strip())]
        names, confidence, scores = np.full(size, None), np.full(size, np.nan), np.full(size, np.nan)
        truncated = np.zeros(size, dtype=bool)
        if filled:
            outputs, probabilities, truncated[filled] = self._outputs(
                [texts[row] for row in filled], pairs and [pairs[row] for row in filled], advance
            )
            predictions, rows = outputs.logits.argmax(axis=1), np.arange(len(filled))
            names[filled] = np.array(self.classes, dtype=object)[predictions]
            confidence[filled] = probabilities[rows, predictions]
            place = self._model.numeric_backend[1]
            scores[filled] = score_parts([(self._estimator, rows)], outputs, place, with_terms=False).scores
        decisions = pd.Series(np.where(scores <= self.threshold, "accept", "defer"), dtype="str")
        columns = pd.Series(names, dtype="str"), confidence, scores, decisions, truncated
        return pd.DataFrame(dict(zip(Decision._fields, columns, strict=True)))

    @property
    def _classifier(self) -> Classifier:
        return self._model.classifier

    def _outputs(
        self, texts: list[str], pairs: list[str] | None, advance: Advance | None
    ) -> tuple[Outputs, np.ndarray, np.ndarray]:
        needs, model, head = self._estimator.needs, self._model, {}
        passes = model.settings.mc_passes * ("dropout_logits" in needs)
        advance = part_of(advance or (lambda share: None), 1 / (1 + passes))
        tokens = self._classifier.tokenize(texts, pairs)
        found = self._classifier.predict(tokens, advance, safe_margin=self.record["safe_margin"])
        if "head_probabilities" in needs or self.record["probabilities"] == "tatu":
            head = model.head(found.embeddings).arrays
        samples = []
        for row in range(len(texts)) if passes else ():
            samples.append(self._sample(texts[row], pairs[row] if pairs else None))
            advance(passes / len(texts))
        if self.record["probabilities"] == "tatu":
            probabilities = head["tatu"]
        else:
            probabilities = softmax(found.logits.astype(np.float64) / self.record["temperature"])
        outputs = Outputs(
            found.logits, found.embeddings, np.stack(samples) if passes else None, scoring.own_variant(head)
        )
        return (
            scoring.as_decided(outputs, self._classifier.rule, model.source.temperature),
            probabilities,
            found.truncated,
        )

    def _sample(self, text: str, pair: str | None) -> np.ndarray:
        """Alone, and seeded by the text: in a batch, a row's dropout masks would depend on its neighbours."""
        tokens, settings = self._classifier.tokenize([text], None if pair is None else [pair]), self._model.settings
        digest = hashlib.sha256(ascii((settings.seed, text, pair)).encode()).digest()
        seeds = np.random.SeedSequence(int.from_bytes(digest)).generate_state(settings.mc_passes).tolist()
        return np.concatenate([self._classifier.sample(tokens, seed=seed, rate=settings.mc_dropout) for seed in seeds])
