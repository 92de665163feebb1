"""A small model of "is this prediction wrong?" over the other scores."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy import optimize, special

from secondguess.arrays import Array, on_device_of, to_numpy
from secondguess.errors import NotEnoughDataError
from secondguess.estimators.base import Estimator, Examples, Outputs, checked_labels, with_prefix
from secondguess.estimators.class_rate import ClassRate
from secondguess.estimators.cross_fitting import cross_fit, score_parts
from secondguess.estimators.mahalanobis import MahalanobisPlusPlus
from secondguess.estimators.neighbours import NearestNeighbours
from secondguess.estimators.probe import Probe
from secondguess.estimators.second_opinion import SecondOpinion, WordResidual
from secondguess.estimators.softmax import SoftmaxResponse
from secondguess.estimators.sue import SUE
from secondguess.options import Settings

MIN_ROWS = 20
MIN_ROWS_PER_OUTCOME = 3
PENALTY = 10.0
"""How hard the weights are pulled towards SR alone."""
MIN_SR_WEIGHT = 0.05

INPUTS: dict[type[Estimator], Callable[[np.ndarray], np.ndarray]] = {
    SoftmaxResponse: lambda score: special.logit(np.clip(score, 1e-300, 1 - 1e-12)),
    MahalanobisPlusPlus: lambda score: np.log(score + 1e-12),
    NearestNeighbours: lambda score: special.logit((50 * score + 0.5) / 51),
    ClassRate: lambda score: special.logit(np.clip(score, 0.01, 0.99)),
    SUE: np.asarray,
    Probe: np.asarray,
    SecondOpinion: np.asarray,
    WordResidual: np.asarray,
}
"""Each with the scale on which it enters."""


class Combined(Estimator):
    """The estimated chance that the prediction is wrong, by a logistic regression on out-of-fold scores.

    No weight is negative, and all are pulled towards SR alone, so with few errors to learn from it ranks as SR does.
    An input that has too little data is left out, as is one that needs `embeddings` or `texts` where there are none.

    Parameters
    ----------
    sue : dict
        The options of its input SUE.
    seed : int
        Seeds its folds.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(300, 8))
    >>> outputs, labels = Outputs(points[:, :2], points), points[:, 1] + points[:, 2] > points[:, 0]
    >>> Combined().fit(outputs, labels).score(outputs).shape
    (300,)
    """

    key = "combined"
    name = "Combined"
    description = "A small logistic model of errors, over the other scores and a second opinion from the texts."
    colour = "#C2185B"
    optional = ("embeddings", "texts", "sentences")
    learns = True
    builds_on = (MahalanobisPlusPlus.key, NearestNeighbours.key, SUE.key)

    def __init__(self, *, sue: dict[str, Any] | None = None, seed: int = 0) -> None:
        options: dict[str, Any] = {"seed": seed} | (sue or {})
        self.sue, self.seed = SUE(**options).options(), seed
        self._examples: Examples | None = None

    def with_examples(self, examples: Examples | None) -> Self:
        self._examples = examples
        return self

    def fit(self, outputs: Outputs, labels: Array, groups: Array | None = None) -> Self:
        if len(outputs) < MIN_ROWS:
            raise NotEnoughDataError(f"it needs {MIN_ROWS} rows to fit on, and there are {len(outputs)}")
        labels, self._inputs = checked_labels(outputs, labels), list[Estimator]()
        self._groups = np.arange(len(outputs)) if groups is None else to_numpy(groups)
        for kind in (kind for kind in INPUTS if all(getattr(outputs, need) is not None for need in kind.needs)):
            with suppress(NotEnoughDataError):
                self._inputs.append(self._new(kind).fit(outputs, labels, self._groups))
        return self._weigh(outputs, labels)

    def refitted(self, outputs: Outputs, labels: np.ndarray, keep: np.ndarray) -> Self:
        other = copy.copy(self)
        other._inputs, other._groups = [], self._groups[keep]
        for fitted in self._inputs:
            with suppress(NotEnoughDataError):
                other._inputs.append(fitted.refitted(outputs, labels, keep))
        return other._weigh(outputs.take(keep), labels[keep])

    def score(self, outputs: Outputs) -> Array:
        return self.score_with_peers(outputs, {})

    def score_with_peers(self, outputs: Outputs, peers: dict[str, np.ndarray]) -> Array:
        self.require_fitted()
        log_odds = np.full(len(outputs), float(self.offset_))
        for fitted, weight in zip(self._inputs, self.weights_, strict=True):
            if weight:
                scores = peers[fitted.key] if fitted.key in peers else to_numpy(fitted.score(outputs))
                log_odds += weight * INPUTS[type(fitted)](scores)
        return on_device_of(outputs.logits, special.expit(log_odds))

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(sue=SUE.from_settings(settings).options(), seed=settings.seed)

    def options(self) -> dict[str, Any]:
        return {"sue": self.sue, "seed": self.seed}

    def state(self) -> dict[str, np.ndarray]:
        return {"inputs": np.array([one.key for one in self._inputs]), "weights": self._importance}

    def saved(self) -> dict[str, np.ndarray]:
        used = [one for one, weight in zip(self._inputs, self.weights_, strict=True) if weight]
        arrays = {f"{one.key}.{name}": array for one in used for name, array in one.saved().items()}
        weights = {f"weight.{one.key}": np.array(self.weights_[self._inputs.index(one)]) for one in used}
        return arrays | weights | {"offset": np.array(self.offset_)}

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        weights = with_prefix(arrays, "weight.")
        self._inputs = [
            self._new(kind).restore(with_prefix(arrays, f"{kind.key}.")) for kind in INPUTS if kind.key in weights
        ]
        self.weights_, self.offset_ = np.array([weights[one.key] for one in self._inputs]), float(arrays["offset"])
        return self

    def _new(self, kind: type[Estimator]) -> Estimator:
        if kind is SecondOpinion:
            return SecondOpinion(self._examples)
        return SUE(**self.sue) if kind is SUE else kind()

    def _weigh(self, outputs: Outputs, labels: np.ndarray) -> Self:
        columns = {}
        for fitted in self._inputs:
            with suppress(NotEnoughDataError):
                parts = [(fitted, np.arange(len(outputs)))]
                if fitted.learns:
                    parts = list(cross_fit(fitted, outputs, labels, self._groups, seed=self.seed))
                scores = score_parts(parts, outputs, lambda array: array, with_terms=False).scores
                columns[fitted] = INPUTS[type(fitted)](scores)
        self._inputs, scores = list(columns), np.column_stack(list(columns.values()))
        centre, spread = scores.mean(axis=0), scores.std(axis=0)
        spread[spread < 1e-9] = 1.0
        offset, self._importance = regress_errors(
            (scores - centre) / spread, to_numpy(outputs.logits).argmax(axis=1) != labels
        )
        self.weights_ = self._importance / spread
        self.offset_ = offset - centre @ self.weights_
        return self


def regress_errors(scores: np.ndarray, wrong: np.ndarray) -> tuple[float, np.ndarray]:
    """The offset and the weights, for standardised scores of which SR's come first."""
    prior = np.eye(scores.shape[1])[0]
    offset = float(special.logit((wrong.sum() + 0.5) / (len(wrong) + 1)))
    if min(wrong.sum(), (~wrong).sum()) < MIN_ROWS_PER_OUTCOME:
        return offset, prior

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = values[0] + scores @ values[1:], values[1:] - prior
        misfit = special.expit(log_odds) - wrong
        total = np.logaddexp(0, log_odds).sum() - log_odds[wrong].sum() + PENALTY / 2 * pull @ pull
        return total, np.append(misfit.sum(), scores.T @ misfit + PENALTY * pull)

    bounds = [(None, None), (MIN_SR_WEIGHT, None), *[(0, None)] * (len(prior) - 1)]
    # scikit-learn's logistic regression has neither bounds nor a prior.
    found = optimize.minimize(loss, np.append(offset, prior), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-14).x
    return float(found[0]), found[1:]
