"""A saved gate with its model, deciding on new texts."""

from __future__ import annotations

import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from secondguess.data.given_texts import Texts, as_lists
from secondguess.errors import UserError
from secondguess.estimators import ESTIMATORS
from secondguess.gating.drift import DriftWatch
from secondguess.gating.folder import read_gate
from secondguess.phrasing import percent
from secondguess.pipeline.chunks import Chunk, answers
from secondguess.pipeline.cluster import Cluster
from secondguess.pipeline.deciding import Deciding
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.settings import Settings
from secondguess.pipeline.stored_run import MissingModelError, recorded_model, trust_in
from secondguess.progress import Progress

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
        self._job = Deciding(record, ESTIMATORS[self.estimator](**record["estimator"]["options"]).restore(arrays))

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
        pieces = (slice(start, start + PIECE_ROWS) for start in range(0, len(texts), PIECE_ROWS))
        chunks = (Chunk(Path(), texts[piece], pairs and pairs[piece], 0.0, {}) for piece in pieces)
        for _, answer in answers(self._job, self._model, chunks, lambda share: None):
            table = answer.to_pandas()
            watch.add(table["uncertainty"].to_numpy(), len(decisions))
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

    def on(self, cluster: Cluster | None) -> tuple[Deciding, ModelWork]:
        """Its job, and the model that carries it out."""
        own = self._model
        return self._job, ModelWork(own.source, own.settings, own.progress, cluster) if cluster else own

    @property
    def _classifier(self) -> Classifier:
        return self._model.classifier
