"""Uncertainty estimators: arrays in, one score per row out, where higher means less certain.

>>> SoftmaxResponse().score(Outputs(logits=[[0.0, 0.0], [0.0, 9.0]])).round(3)
array([0.5, 0. ])
"""

from secondguess.estimators.base import Estimator, Outputs
from secondguess.estimators.class_rate import ClassRate
from secondguess.estimators.combined import Combined
from secondguess.estimators.head_dropout import HeadDropout
from secondguess.estimators.mahalanobis import Mahalanobis, MahalanobisPlusPlus
from secondguess.estimators.mc_dropout import Bald, ProbabilityVariance, SampledMaxProbability
from secondguess.estimators.neighbours import NearestNeighbours
from secondguess.estimators.softmax import Entropy, SoftmaxResponse
from secondguess.estimators.sparse import learn_dictionary, sparse_codes
from secondguess.estimators.sue import SUE
from secondguess.estimators.sue_by_class import SUEByClass
from secondguess.plugins import add_to

ESTIMATORS: dict[str, type[Estimator]] = {
    estimator.key: estimator
    for estimator in (
        SoftmaxResponse,
        Entropy,
        Mahalanobis,
        MahalanobisPlusPlus,
        SampledMaxProbability,
        ProbabilityVariance,
        Bald,
        SUE,
        SUEByClass,
        HeadDropout,
        ClassRate,
        NearestNeighbours,
        Combined,
    )
}
"""Every estimator that a run computes, in the order of its tables."""


def register_estimator(estimator: type[Estimator]) -> type[Estimator]:
    """Add an estimator of your own to every later analysis, and so to its tables, pages and gates.

    Parameters
    ----------
    estimator : subclass of Estimator
        It needs a `key` of its own, a `name`, a `description` and `score`, and is made with no arguments.

    Returns
    -------
    type
        The same class, so that this can be used as a decorator.

    Examples
    --------
    >>> @secondguess.register_estimator
    ... class TopLogit(secondguess.estimators.Estimator):
    ...     key, name, description = "top_logit", "Top logit", "Minus the largest logit."
    ...
    ...     def score(self, outputs):
    ...         return -outputs.logits.max(axis=1)
    >>> "top_logit" in secondguess.import_(logits=[[2.0, 0.0], [0.0, 1.0]], progress=False).estimators
    True
    """
    add_to(ESTIMATORS, estimator, Estimator)
    return estimator


def estimator_name(key: str, *, is_tatu: bool = False) -> str:
    """A run may hold an estimator that is not registered here."""
    if is_tatu and key == HeadDropout.key:
        return "TATU"
    return ESTIMATORS[key].name if key in ESTIMATORS else key


__all__ = [
    "ESTIMATORS",
    "SUE",
    "Bald",
    "ClassRate",
    "Combined",
    "Entropy",
    "Estimator",
    "HeadDropout",
    "Mahalanobis",
    "MahalanobisPlusPlus",
    "NearestNeighbours",
    "Outputs",
    "ProbabilityVariance",
    "SUEByClass",
    "SampledMaxProbability",
    "SoftmaxResponse",
    "learn_dictionary",
    "register_estimator",
    "sparse_codes",
]
