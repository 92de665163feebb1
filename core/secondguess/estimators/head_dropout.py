"""TATU's uncertainty, which samples the classification head alone."""

from typing import Any

from secondguess.arrays import Array, as_float64, namespace, softmax
from secondguess.errors import UserError
from secondguess.estimators.base import Estimator, Outputs


class HeadDropout(Estimator):
    """The entropy of the mean p, from 0 to ln(classes).

    It reads that mean from `head_probabilities`. Without those it takes `dropout_logits` as the head's
    samples, and divides them by `temperature`.

    Parameters
    ----------
    temperature : float
        It divides `dropout_logits`, where those are what is read.

    Examples
    --------
    >>> HeadDropout().score(Outputs([[1, 0]], head_probabilities=[[0.5, 0.5]])).round(3)
    array([0.693])
    """

    key = "tatu"
    name = "Head dropout"
    description = (
        "The entropy after averaging samples with dropout in the classification head only. "
        "It is called TATU where the model was trained as TATU, and then uses its learned temperature."
    )
    colour = "#A8743B"
    dash = "8px,2px,2px,2px"
    needs = ("head_probabilities",)

    def __init__(self, *, temperature: float = 1.0) -> None:
        if not temperature > 0:
            raise UserError(f"The temperature must be above 0, not {temperature}.")
        self.temperature = temperature

    def score(self, outputs: Outputs) -> Array:
        if outputs.head_probabilities is not None or outputs.dropout_logits is None:
            return entropy_of_probabilities(self._read(outputs, "head_probabilities"))
        samples = softmax(as_float64(outputs.dropout_logits) / self.temperature)
        return entropy_of_probabilities(namespace(samples).mean(samples, axis=1))

    def options(self) -> dict[str, Any]:
        return {"temperature": self.temperature}


def entropy_of_probabilities(probabilities: Array) -> Array:
    probabilities = as_float64(probabilities)
    xp = namespace(probabilities)
    return xp.sum(probabilities * -xp.log(xp.clip(probabilities, min=1e-300, max=1.0)), axis=-1)
