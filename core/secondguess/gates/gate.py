"""A saved gate with its model, deciding on new texts."""

import warnings
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from secondguess.data.given_texts import GivenTexts, as_lists
from secondguess.errors import MissingModelError, UserError
from secondguess.estimators import ESTIMATORS
from secondguess.gates.deciding import Deciding
from secondguess.gates.drift import DriftWatch
from secondguess.gates.folder import read_gate
from secondguess.inference.chunks import Chunk, answers
from secondguess.inference.runner import Runner
from secondguess.messages import Message
from secondguess.models.resolve import find_again
from secondguess.options import Loading, Settings
from secondguess.phrasing import percent
from secondguess.progress import Progress

PIECE_ROWS = 4096


class Decision(NamedTuple):
    """What a gate says of one text. An empty text is deferred, and has None for the rest.

    Examples
    --------
    >>> Decision("spam", 0.99, 0.01, "accept", truncated=False).accepted
    True
    """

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
        self.record, arrays = read_gate(self.folder)
        record, owner = self.record, f"the gate '{self.folder.resolve().name}'"
        self.classes, self.threshold = record.classes, record.threshold
        self.estimator, self.certificate = record.estimator.key, record.certificate
        if self.estimator not in ESTIMATORS:
            raise UserError(f"The estimator '{self.estimator}', which {owner} needs, is not registered here.")
        if ESTIMATORS[self.estimator].version != record.estimator.version:
            raise UserError(
                f"The estimator '{self.estimator}' has changed since {owner} was certified, so its threshold no longer "
                "holds. Repeat the analysis, and certify the gate again."
            )
        self.work = Deciding(record, ESTIMATORS[self.estimator](**record.estimator.options).restore(arrays))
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
        self.runner = Runner(predictor, settings, progress or Progress(show=False))

    def __repr__(self) -> str:
        return f"Gate({self.estimator} <= {self.threshold:.6g}, risk {percent(self.certificate['risk_bound'])})"

    @property
    def has_pairs(self) -> bool:
        return self.record.columns["pair"] is not None

    def predict(self, texts: GivenTexts, pairs: GivenTexts | None = None) -> list[Decision]:
        """A decision for each text, in order. It warns if their scores are unlike those it was certified on."""
        texts, pairs = as_lists(texts, pairs, allow_empty=True)
        if (pairs is not None) != self.has_pairs:
            raise UserError(f"This gate was certified on {'pairs of' if self.has_pairs else 'single'} texts.")
        watch, decisions = DriftWatch(self.record.reference), list[Decision]()
        pieces = (slice(start, start + PIECE_ROWS) for start in range(0, len(texts), PIECE_ROWS))
        chunks = (Chunk(Path(), texts[piece], pairs and pairs[piece], 0.0, {}) for piece in pieces)
        for _, answer in answers(self.work, self.runner, chunks, lambda share: None):
            table = answer.to_pandas()
            watch.add(table["uncertainty"].to_numpy(), len(decisions))
            decisions += map(Decision._make, table.astype(object).where(table.notna(), None).itertuples(index=False))
        for warning in watch.warnings(sum(one.accepted for one in decisions), self.certificate["coverage"]):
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
