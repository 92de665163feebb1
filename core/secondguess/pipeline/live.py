"""A run's model, loaded to answer one text at a time for any number of viewers."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import pandas as pd

from secondguess.arrays import softmax
from secondguess.errors import UserError
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.new_texts import Scorer
from secondguess.pipeline.settings import settings_of
from secondguess.pipeline.stored_run import MissingModelError, model_of
from secondguess.progress import Advance, Progress
from secondguess.runs.assessment import Assessment, calibrated_variant, require_text
from secondguess.runs.run import Run
from secondguess.saliency import find_method
from secondguess.saliency.explanation import Explanation, Texts, explain_text, tokenize_text
from secondguess.saliency.maps import SaliencyMap

T = TypeVar("T")

REMEMBERED_ANSWERS = 300
REMEMBERED_RUNS = 4
CPU_TOKEN_BUDGETS = {"fp32": 192, "bf16": 768}
"""A new text waits for the batch that is running, so batches are kept short."""

_loading = threading.Lock()
"""transformers changes global state while it loads a model."""


class LiveModel:
    """It serves every run with the same `maps.model_key`. It never runs code that comes with a model."""

    def __init__(self, run: Run) -> None:
        if run.manifest["settings"]["trust_remote_code"]:
            raise UserError(f"The model of the run '{run.name}' runs code of its own, which a page may not start.")
        with _loading:
            try:
                self._source = model_of(run)
            except MissingModelError as error:
                raise UserError(error.cause) from error
            self._classifier = ModelWork(self._source, settings_of(run), Progress(show=False)).classifier
        if self._classifier.device.type == "cpu":
            self._classifier.batcher.token_budget = CPU_TOKEN_BUDGETS[self._classifier.precision]
        self._scorers, self._answers = _Recent(REMEMBERED_RUNS), _Recent(REMEMBERED_ANSWERS)

    def prepare(self, run: Run) -> None:
        """Fit the run's estimators now, so that its first text is as quick as any."""
        self._scorer(run)

    def is_prepared(self, run: Run) -> bool:
        return self._scorers.peek(_fit_of(run)) is not None

    def needs_samples(self, run: Run) -> bool:
        return self._scorer(run).needs_samples

    def known_assessment(self, run: Run, texts: Texts) -> Assessment | None:
        """With MC dropout, if that has been done."""
        return self._answers.peek((_fit_of(run), texts, True))

    def known_map(self, run: Run, texts: Texts, method: str, target: int) -> Explanation | None:
        return self._answers.peek(run.maps.key(texts, method, target))

    def assess(self, run: Run, texts: Texts, *, sample: bool = False, advance: Advance | None = None) -> Assessment:
        """One pass gives all but the scores of MC dropout, which `sample` adds."""
        require_text(texts)
        scorer = self._scorer(run)
        sample = sample and scorer.needs_samples
        key = (_fit_of(run), texts, sample)
        return self._answers.get(key, lambda: self._assess(run, scorer, texts, sample, advance))

    def explain(
        self, run: Run, texts: Texts, method: str, target: int, *, keep: bool, advance: Advance | None = None
    ) -> SaliencyMap:
        """`keep` adds it to the run's cache, which is for the run's own rows and not for what a viewer types."""
        require_text(texts)
        if stored := run.maps.get(texts, method, target):
            return stored.saliency

        def work() -> Explanation:
            return explain_text(self._classifier, texts, find_method(method, seed=run.maps.seed), target, advance)

        explanation = self._answers.get(run.maps.key(texts, method, target), work)
        # A command may have stored it meanwhile, with its curves.
        if keep and run.maps.get(texts, method, target) is None:
            with suppress(OSError):  # A read-only run can still be explained.
                run.maps.put(method, target, explanation)
        return explanation.saliency

    def measured(self, run: Run, texts: Texts, method: str, predicted: int) -> Explanation:
        return run.maps.measured(self._classifier, texts, method, predicted)

    def _scorer(self, run: Run) -> Scorer:
        def fit() -> Scorer:
            model = ModelWork(self._source, settings_of(run), Progress(show=False))
            model.classifier = self._classifier
            scorer = Scorer(run.store(), model)
            self._assess(run, scorer, ("A first text.",) * (1 + run.has_pairs), False, None)
            return scorer

        return self._scorers.get(_fit_of(run), fit)

    def _assess(self, run: Run, scorer: Scorer, texts: Texts, sample: bool, advance: Advance | None) -> Assessment:
        tokens, has_maps = tokenize_text(self._classifier, texts), self._classifier.why_no_attention is None
        found = scorer.answer(tokens, advance or (lambda share: None), sample=sample, attention=has_maps)
        scored, logits, variant = scorer.score(found.outputs), found.outputs.logits, calibrated_variant(run)
        temperature = run.evaluation["temperature"] if variant == "scaled" else 1.0
        terms = scored["sue"].terms if "sue" in scored else None
        return Assessment(
            texts,
            logits[0],
            (found.head[variant] if variant == "tatu" else softmax(logits.astype(float) / temperature))[0],
            pd.Series({key: one.scores[0] for key, one in scored.items()}),
            None if terms is None else pd.DataFrame(terms._asdict()).drop(columns="row"),
            SaliencyMap(texts, tokens.words.spans[0], found.attention[0]) if tokens.words and found.attention else None,
            bool(found.truncated[0]),
            int(run.rule.predict(logits[0])),
        )


def _fit_of(run: Run) -> tuple[str, ...]:
    """Changes whenever a text's scores or its calibration would."""
    return tuple(run.stage(name).key for name in ("evaluation", *(f"scores.{key}" for key in run.estimators)))


class _Recent:
    """The last few results. Work is done outside the lock, so a slow one holds up nobody else."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._results: OrderedDict[Any, Any] = OrderedDict()

    def peek(self, key: Any) -> Any:
        with self._lock:
            if key in self._results:
                self._results.move_to_end(key)
            return self._results.get(key)

    def get(self, key: Any, work: Callable[[], T]) -> T:
        if (known := self.peek(key)) is not None:
            return known
        result = work()
        with self._lock:
            self._results[key] = result
            if len(self._results) > self._size:
                self._results.popitem(last=False)
        return result
