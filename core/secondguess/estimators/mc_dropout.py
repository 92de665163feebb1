"""Estimators that read several passes made with dropout on."""

from secondguess.arrays import Array, namespace, softmax, sum_without_top
from secondguess.estimators.base import Estimator, Outputs
from secondguess.estimators.softmax import entropy_of_logits


class SampledMaxProbability(Estimator):
    """1 - max of the mean p.

    Examples
    --------
    >>> SampledMaxProbability().score(Outputs(logits=[[0, 0]], dropout_logits=[[[9, 0], [0, 9]]])).round(2)
    array([0.5])
    """

    key = "mc_smp"
    name = "MC-SMP"
    description = "MC dropout: one minus the top probability, after averaging the passes."
    colour = "#CC79A7"
    needs = ("dropout_logits",)

    def score(self, outputs: Outputs) -> Array:
        probabilities = softmax(self._read(outputs, "dropout_logits"))
        return sum_without_top(namespace(probabilities).mean(probabilities, axis=1))


class ProbabilityVariance(Estimator):
    """The variance of p over the passes, averaged over classes.

    Examples
    --------
    >>> ProbabilityVariance().score(Outputs(logits=[[0, 0]], dropout_logits=[[[9, 0], [0, 9]]])).round(2)
    array([0.25])
    """

    key = "mc_pv"
    name = "MC-PV"
    description = "MC dropout: the variance of the probabilities over the passes."
    colour = "#8E6BD1"
    dash = "2px,2px"
    needs = ("dropout_logits",)

    def score(self, outputs: Outputs) -> Array:
        probabilities = softmax(self._read(outputs, "dropout_logits"))
        xp = namespace(probabilities)
        return xp.mean(xp.var(probabilities, axis=1, correction=0), axis=-1)


class Bald(Estimator):
    """The entropy of the mean p, less the mean entropy.

    Examples
    --------
    >>> Bald().score(Outputs(logits=[[0, 0]], dropout_logits=[[[9, 0], [0, 9]]])).round(2)
    array([0.69])
    """

    key = "mc_bald"
    name = "MC-BALD"
    description = "MC dropout: how much the passes disagree, as mutual information."
    colour = "#E6A700"
    dash = "2px,2px"
    needs = ("dropout_logits",)

    def score(self, outputs: Outputs) -> Array:
        logits = self._read(outputs, "dropout_logits")
        xp = namespace(logits)
        log_mean = xp.log(xp.clip(xp.mean(softmax(logits), axis=1), min=1e-300))
        return xp.clip(entropy_of_logits(log_mean) - xp.mean(entropy_of_logits(logits), axis=1), min=0.0)
