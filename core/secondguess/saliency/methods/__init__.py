"""The saliency methods. Each gives one score to each word that the model read."""

from secondguess.errors import UserError
from secondguess.models.word_head import WordHead
from secondguess.phrasing import listing
from secondguess.plugins import add_to
from secondguess.saliency.methods.attention import Attention
from secondguess.saliency.methods.base import SaliencyMethod
from secondguess.saliency.methods.control import RandomControl
from secondguess.saliency.methods.distilled import Distilled
from secondguess.saliency.methods.gradients import IntegratedGradients
from secondguess.saliency.methods.occlusion import Occlusion
from secondguess.saliency.methods.partition import Shap
from secondguess.saliency.methods.soft_deletion import SoftDeletion

METHODS: dict[str, type[SaliencyMethod]] = {
    method.key: method
    for method in (Attention, Distilled, Shap, IntegratedGradients, SoftDeletion, Occlusion, RandomControl)
}
"""Every method that a run computes, in the order of its tables."""


def register_saliency_method(method: type[SaliencyMethod]) -> type[SaliencyMethod]:
    """Add a saliency method of your own to `explain`, to studies and to every page. It can be used as a decorator.

    Parameters
    ----------
    method : subclass of SaliencyMethod
        It needs a `key` of its own, a `name`, a `description` and `attribute`.

    Returns
    -------
    type
        The same class.

    Examples
    --------
    >>> @secondguess.register_saliency_method
    ... class Length(secondguess.SaliencyMethod):
    ...     key, name, description = "length", "Length", "Longer words count for more."
    ...
    ...     def attribute(self, batch, text, target, advance):
    ...         return [len(word) for word in batch.words(text)]
    >>> secondguess.load("my-model").explain("a lovely lamp", method="length")[0].top(1)[0].text
    'lovely'
    """
    add_to(METHODS, method, SaliencyMethod)
    return method


def find_method(key: str, *, seed: int = 0, head: WordHead | None = None) -> SaliencyMethod:
    if key not in METHODS:
        raise UserError(f"There is no saliency method '{key}'. Choose from {listing(METHODS)}.")
    return Distilled(seed=seed, head=head) if key == Distilled.key else METHODS[key](seed=seed)
