"""Estimators that read only the probabilities."""

from secondguess.arrays import Array, log_softmax, namespace, softmax, sum_without_top
from secondguess.estimators.base import Estimator, Outputs


class SoftmaxResponse(Estimator):
    """1 - max p, from 0 to 1 - 1/classes.

    Examples
    --------
    >>> SoftmaxResponse().score(Outputs([[0.0, 0.0]]))
    array([0.5])
    """

    key = "sr"
    name = "SR"
    description = "Softmax response: one minus the probability of the predicted class."
    colour = "#2B7BBA"

    def score(self, outputs: Outputs) -> Array:
        return sum_without_top(softmax(outputs.logits))


class Entropy(Estimator):
    """-sum p ln p, from 0 to ln(classes).

    Examples
    --------
    >>> Entropy().score(Outputs([[0.0, 0.0]])).round(3)
    array([0.693])
    """

    key = "entropy"
    name = "Entropy"
    description = "How evenly the probability is spread over the classes. With two classes it ranks as SR does."
    colour = "#56B4E9"
    dash = "5px,2px"

    def score(self, outputs: Outputs) -> Array:
        return entropy_of_logits(outputs.logits)


def entropy_of_logits(logits: Array) -> Array:
    log_probabilities = log_softmax(logits)
    xp = namespace(log_probabilities)
    return -xp.sum(xp.exp(log_probabilities) * log_probabilities, axis=-1)
