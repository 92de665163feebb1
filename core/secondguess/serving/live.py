"""A run's model, loaded to answer one text at a time for any number of viewers."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import cachetools
import pandas as pd
from cachetools import LRUCache

from secondguess.analysis.assessment import Assessment, require_text
from secondguess.analysis.base_run import BaseRun
from secondguess.analysis.locked_run import lender_of, runner_of
from secondguess.analysis.new_texts import scorer_for
from secondguess.errors import MissingModelError, UserError
from secondguess.inference.runner import Runner
from secondguess.inference.scorer import Scorer
from secondguess.models.batch import Texts
from secondguess.models.saliency_map import SaliencyMap
from secondguess.models.sentences import Embed, load_encoder
from secondguess.options import Loading
from secondguess.progress import Advance, Progress
from secondguess.saliency.explanation import Explanation, encode_text, explain_text
from secondguess.saliency.flips import Flip, find_flip
from secondguess.saliency.stored import maps_of

CACHED_ANSWERS = 300
CACHED_RUNS = 4

_loading = threading.Lock()
"""transformers changes global state while it loads a model."""


class LiveModel:
    """It serves every run with the same `maps.model_key`. It runs no code that its user has not consented to."""

    def __init__(self, run: BaseRun) -> None:
        if run.runs_own_code:
            raise UserError(f"The model of the run '{run.name}' runs code of its own, which a page may not start.")
        with _loading:
            try:
                self._model = runner_of(run, Loading(), Progress(show=False)).model
            except MissingModelError as error:
                raise UserError(error.cause) from error
            self._model.load_for_single_texts()
        self._scorers: LRUCache[Any, Scorer] = LRUCache(CACHED_RUNS)
        self._answers: LRUCache[Any, Any] = LRUCache(CACHED_ANSWERS)
        self._lock = threading.Lock()

    def prepare(self, run: BaseRun) -> None:
        """Fit the run's estimators now, so that its first text is as quick as any."""
        self._scorer(run)

    def is_prepared(self, run: BaseRun) -> bool:
        return self._peek(self._scorers, _fit_of(run)) is not None

    def needs_samples(self, run: BaseRun) -> bool:
        return self._scorer(run).needs_samples

    def known_assessment(self, run: BaseRun, texts: Texts) -> Assessment | None:
        """With MC dropout, if that has been done."""
        return self._peek(self._answers, (_fit_of(run), texts, True))

    def known_map(self, run: BaseRun, texts: Texts, method: str, target: int) -> Explanation | None:
        return self._peek(self._answers, maps_of(run).key(texts, method, target))

    def assess(self, run: BaseRun, texts: Texts, *, sample: bool = False, advance: Advance | None = None) -> Assessment:
        """One pass gives all but the scores of MC dropout, which `sample` adds."""
        require_text(texts)
        scorer = self._scorer(run)
        sample = sample and scorer.needs_samples
        key = (_fit_of(run), texts, sample)
        return self._cached(self._answers, key, lambda: self._assess(run, scorer, texts, sample, advance))

    def explain(
        self, run: BaseRun, texts: Texts, method: str, target: int, *, keep: bool, advance: Advance | None = None
    ) -> SaliencyMap:
        """`keep` adds it to the run's cache, which is for the run's own rows and not for what a viewer types."""
        require_text(texts)
        if stored := maps_of(run).get(texts, method, target):
            return stored.saliency

        def work() -> Explanation:
            return explain_text(self._model, texts, maps_of(run).method(method), target, advance)

        explanation = self._cached(self._answers, maps_of(run).key(texts, method, target), work)
        # A command may have stored it meanwhile, with its curves.
        if keep and maps_of(run).get(texts, method, target) is None:
            with suppress(OSError):  # A read-only run can still be explained.
                maps_of(run).put(method, target, explanation)
        return explanation.saliency

    def known_flip(self, run: BaseRun, texts: Texts, target: int) -> Flip | None:
        return self._peek(self._answers, (repr(run.task), texts, target))

    def flip(self, run: BaseRun, texts: Texts, target: int, advance: Advance) -> Flip:
        """For one of the run's rows, and kept with the run."""
        work = partial(find_flip, self._model, run.task, texts, target, advance)
        found = self._cached(self._answers, (repr(run.task), texts, target), work)
        with suppress(OSError):
            maps_of(run).put_flip(run.task, target, found)
        return found

    def measured(self, run: BaseRun, texts: Texts, method: str, predicted: int) -> Explanation:
        return maps_of(run).measured(self._model, texts, method, predicted)

    def _scorer(self, run: BaseRun) -> Scorer:
        def fit() -> Scorer:
            scorer = scorer_for(run.store(), Runner(self._model, run.record.settings, lender=lender_of(run)))
            scorer = replace(scorer, variant=run.calibrated_variant, temperature=run.calibrated_temperature)
            with _loading:  # This loads any sentence encoder.
                self._assess(run, scorer, ("A first text.",) * (1 + run.has_pairs), False, None)
            return scorer

        return self._cached(self._scorers, _fit_of(run), fit)

    def _assess(self, run: BaseRun, scorer: Scorer, texts: Texts, sample: bool, advance: Advance | None) -> Assessment:
        batch, has_maps = encode_text(self._model, texts), self._model.why_not("attention") is None
        found = scorer.answer(batch, advance or (lambda share: None), sample=sample, attention=has_maps)
        terms = found.uncertainties["sue"].terms if "sue" in found.uncertainties else None
        return Assessment(
            texts,
            run.task.probabilities(found.logits[0]),
            found.probabilities[0],
            pd.Series({key: scored.scores[0] for key, scored in found.uncertainties.items()}),
            None if terms is None else pd.DataFrame(terms._asdict()).drop(columns="row"),
            SaliencyMap(texts, batch.spans[0], found.attention[0]) if found.attention else None,
            bool(found.truncated[0]),
            found.predictions[0],
            int(run.task.leading(found.logits)[0]),
        )

    def _peek(self, results: LRUCache, key: object) -> Any:
        with self._lock:
            return results.get(key)

    def _cached(self, results: LRUCache, key: object, work: Callable[[], Any]) -> Any:
        """The work is done outside the lock, so that a slow result holds up nobody else."""
        return cachetools.cached(results, lambda: key, self._lock)(work)()


def sentence_encoder(name: str) -> Embed:
    with _loading:
        return load_encoder(name)


def _fit_of(run: BaseRun) -> tuple[str, ...]:
    """Changes whenever a text's scores or its calibration would."""
    return tuple(run.stage(name).key for name in ("evaluation", *(f"scores.{key}" for key in run.estimators)))
