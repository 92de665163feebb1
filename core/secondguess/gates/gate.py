"""A saved gate with its model, deciding on new texts."""

import json
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.data.given_texts import GivenTexts, as_lists
from secondguess.errors import MissingModelError, UserError
from secondguess.estimators import ESTIMATORS
from secondguess.estimators.base import with_prefix
from secondguess.gates.deciding import Deciding, Decision
from secondguess.gates.familiarity import Guard
from secondguess.gates.findings import SCOPE
from secondguess.gates.folder import GUARD, TERMS, WORD_HEAD, read_gate, stored_terms
from secondguess.gates.history import GateName
from secondguess.gates.monitor import Monitor
from secondguess.inference.chunks import Chunk, answers
from secondguess.inference.runner import Runner
from secondguess.messages import Message
from secondguess.models.resolve import find_again
from secondguess.models.sentences import Sentences
from secondguess.models.word_head import WordHead
from secondguess.multi_label import labels_named
from secondguess.options import Loading, Settings
from secondguess.phrasing import percent
from secondguess.progress import Progress
from secondguess.reporting import notebook
from secondguess.task import label_classes

PIECE_ROWS = 4096
LEAST_WATCHED = 5
"""Fewer texts can show no drift, and are wanted quickly."""


class Gate:
    """A saved gate with its model. `secondguess.load` makes one, and threads may share it.

    Attributes
    ----------
    classes : list of str
        The model's classes.
    estimator : str
        The key of the estimator that it goes by.
    threshold : float
        The highest uncertainty that it accepts.
    certificate : dict
        The promise and its evidence, as the gate command printed them.

    Examples
    --------
    >>> _ = secondguess.gate("reviews", risk=0.3, estimator="sr", out="gate")
    >>> secondguess.load("gate").predict("the lamp is lovely")[0].prediction
    'positive'
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        model: Any = None,
        tokenizer: Any = None,
        trust_remote_code: bool = Settings.trust_remote_code,
        device: str = Settings.device,
        precision: str = Settings.precision,
        progress: Progress | None = None,
    ) -> None:
        self.folder, loading = Path(folder).expanduser(), Loading.of(locals())
        self.record, self.arrays = read_gate(self.folder)
        record, owner = self.record, f"the gate '{self.folder.resolve().name}'"
        self.classes, self.threshold = label_classes(record.classes), record.threshold
        self.estimator, self.certificate = record.estimator.key, record.certificate
        if self.estimator not in ESTIMATORS:
            raise UserError(f"The estimator '{self.estimator}', which {owner} needs, is not registered here.")
        if ESTIMATORS[self.estimator].version != record.estimator.version:
            raise UserError(
                f"The estimator '{self.estimator}' has changed since {owner} was certified, so its threshold no longer "
                "holds. Repeat the analysis, and certify the gate again."
            )
        self.terms, self.work = stored_terms(self.arrays), self._work(loading.device)
        self.precision = record.settings["precision"] if precision == "auto" else precision
        settings = Settings.of(record.settings | {"device": loading.device, "precision": self.precision})
        try:
            predictor = find_again(
                record.model,
                settings,
                loading,
                progress,
                folder=self.folder,
                owner=owner,
                in_memory=record.model.in_memory,
            )
        except MissingModelError as error:
            raise UserError(
                error.cause,
                "Say where its own model is with {model} (for load, gate_model= and tokenizer=), or analyse the new "
                "one and certify that.",
            ) from error
        lender = Sentences.of(record.model.encoder, loading.device, self.folder)
        self.runner = Runner(predictor, settings, progress or Progress(show=False), lender)

    def __repr__(self) -> str:
        return f"Gate({self.estimator} <= {self.threshold:.6g}, risk {percent(self.certificate['risk_bound'])})"

    def _repr_html_(self) -> str:
        found = self.certificate
        told = [
            f"It promises at most {percent(found['risk_bound'])} errors among accepted predictions, and automated "
            f"{percent(found['coverage'])} of the rows that it was certified on.",
            f"It accepts where the uncertainty by {ESTIMATORS[self.estimator].name} is at most {self.threshold:.6g}.",
            SCOPE,
        ]
        return notebook.card(f"The gate “{self.title.name}”", told, pd.DataFrame(found.get("classes") or []))

    @property
    def title(self) -> GateName:
        return GateName(self.record.lineage, self.folder.resolve().name)

    @property
    def has_pairs(self) -> bool:
        return self.record.columns["pair"] is not None

    def predict(self, texts: GivenTexts, pairs: GivenTexts | None = None) -> list[Decision]:
        """A decision for each text, in order. It warns if they are unlike the texts that it was certified on."""
        texts, pairs = as_lists(texts, pairs, allow_empty=True)
        if (pairs is not None) != self.has_pairs:
            raise UserError(f"This gate was certified on {'pairs of' if self.has_pairs else 'single'} texts.")
        monitor, decisions = Monitor(self.record, self.terms), list[Decision]()
        pieces = (slice(start, start + PIECE_ROWS) for start in range(0, len(texts), PIECE_ROWS))
        chunks = (Chunk(Path(), texts[piece], pairs and pairs[piece], 0.0, {}) for piece in pieces)
        for chunk, answer in answers(self.work, self.runner, chunks, lambda share: None):
            if len(texts) >= LEAST_WATCHED:
                monitor.add(answer.to_pandas(), pd.DataFrame({"text": chunk.texts, "text_pair": chunk.pairs or ""}))
            for row in answer.select(Decision._fields).to_pylist():
                if self.record.multi_label and row["prediction"]:
                    row["prediction"] = labels_named(row["prediction"])
                lists = {name: row[name] and json.loads(row[name]) for name in ("shortlist", "driving_words")}
                decisions.append(Decision(**row | lists))
        for warning in monitor.summary()["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return decisions

    @cached_property
    def precision_warnings(self) -> list[str]:
        """This loads the model."""
        from secondguess.models.huggingface.hardware import choose_device, has_fast_bf16

        certified, device = self.record.settings["precision"], str(self.runner.model.device)
        if self.precision != certified:
            return [f"The gate was certified in {certified}, so in {self.precision} its scores differ by rounding."]
        if certified == "bf16" and not has_fast_bf16(choose_device(device)):
            return [
                Message("The gate was certified in bf16, which is slow on this device.", "{precision:fp32} is quicker.")
            ]
        return []

    def _work(self, device: str) -> Deciding:
        record, arrays = self.record, self.arrays
        own = {name: array for name, array in arrays.items() if not name.startswith((GUARD, TERMS, WORD_HEAD))}
        guard, encoder = with_prefix(arrays, GUARD), Sentences.of(record.encoder, device, self.folder)
        estimator = ESTIMATORS[self.estimator](**record.estimator.options).restore(own)
        head = WordHead.among(with_prefix(arrays, WORD_HEAD))
        return Deciding(record, estimator, Guard.restore(guard) if guard else None, encoder, head)
