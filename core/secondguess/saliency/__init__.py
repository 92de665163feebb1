"""Which words decided a prediction: one score for each word that the model read."""

from secondguess.errors import UserError
from secondguess.phrasing import listing
from secondguess.saliency.attention import Attention
from secondguess.saliency.base import Method
from secondguess.saliency.control import RandomControl
from secondguess.saliency.gradients import IntegratedGradients
from secondguess.saliency.occlusion import Occlusion
from secondguess.saliency.partition import Shap

METHODS: dict[str, type[Method]] = {
    method.key: method for method in (Attention, Shap, IntegratedGradients, Occlusion, RandomControl)
}
"""Every method that a run computes, in the order of its tables."""


def find_method(key: str, *, seed: int = 0) -> Method:
    if key not in METHODS:
        raise UserError(f"There is no saliency method '{key}'. Choose from {listing(METHODS)}.")
    return METHODS[key](seed=seed)


def method_name(key: str, *, is_tatu: bool = False) -> str:
    """A run may hold a method that this installation does not have."""
    if is_tatu and key == Attention.key:
        return "TATU's map"
    return METHODS[key].name if key in METHODS else key
