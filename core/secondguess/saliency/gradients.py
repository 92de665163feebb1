"""Integrated Gradients, by Captum."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from secondguess.model.tokens import Tokens
from secondguess.progress import Advance, part_of
from secondguess.saliency.base import Method
from secondguess.saliency.maps import Attribution, completeness_gap, has_large_gap

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier

STEPS = (32, 128)
"""The second is tried where the first leaves a large gap."""
MIN_STEPS = 8
TOKEN_BUDGET = 32_768
"""For each try."""


class IntegratedGradients(Method):
    """It explains the log-odds, which keep their gradient where a probability has saturated."""

    key = "integrated_gradients"
    name = "Integrated Gradients"
    description = (
        "Adds up each word's gradient while all words fade in from the mask token. The scores should add up to the "
        "change in the class's log-odds, and the completeness gap says how far they miss it."
    )
    colour = "#0072B2"
    unit = "log-odds"

    def why_not(self, classifier: Classifier) -> str | None:
        return classifier.why_no_gradients

    def prepare(self) -> None:
        import captum.attr  # noqa: F401

    def attribute(
        self, classifier: Classifier, tokens: Tokens, text: int, target: int, advance: Advance
    ) -> Attribution:
        most = max(TOKEN_BUDGET // int(tokens.sizes[text]), MIN_STEPS)
        left, tries = 1.0, []
        for steps in sorted({min(steps, most) for steps in STEPS}):
            tries.append(_integrate(classifier, tokens, text, target, steps, part_of(advance, 0.7 * left)))
            left *= 0.3
            if not has_large_gap(tries[-1]):
                break
        advance(left)
        return min(tries, key=lambda found: abs(completeness_gap(found) or 0.0))


def _integrate(
    classifier: Classifier, tokens: Tokens, text: int, target: int, steps: int, advance: Advance
) -> Attribution:
    from captum import attr

    def log_odds(gates: Any) -> Any:
        advance(len(gates) / steps)
        return fading.log_odds(gates, target)

    with classifier.fading(tokens, text) as fading:
        longest = int(tokens.lengths[list(tokens.windows[text])].max())
        # A gradient keeps every layer's activations, so a batch is far smaller than one without.
        per_batch = max(min(classifier.batcher.token_budget, 4096) // 2 // longest, 1)
        scores = attr.IntegratedGradients(log_odds).attribute(
            fading.present, n_steps=steps, internal_batch_size=per_batch
        )
        base, output = fading.ends(target)
        return Attribution(scores[0].detach().cpu().numpy().astype(np.float64), base, output)
