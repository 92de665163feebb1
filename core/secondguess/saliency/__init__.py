"""Which words decided a prediction: one score for each word that the model read."""

from secondguess.errors import UserError
from secondguess.phrasing import listing
from secondguess.saliency.attention import Attention
from secondguess.saliency.base import Method
from secondguess.saliency.control import RandomControl
from secondguess.saliency.occlusion import Occlusion

METHODS: dict[str, type[Method]] = {method.key: method for method in (Attention, Occlusion, RandomControl)}


def find_method(key: str, *, seed: int = 0) -> Method:
    if key not in METHODS:
        raise UserError(f"There is no saliency method '{key}'. Choose from {listing(METHODS)}.")
    return METHODS[key](seed=seed)
