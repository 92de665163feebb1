"""Integrated Gradients, by Captum, which integrates at Gauss-Legendre points."""

from typing import Any

import numpy as np

from secondguess.models.batch import Batch
from secondguess.models.saliency_map import Attribution, completeness_gap, has_large_gap
from secondguess.progress import Advance, part_of
from secondguess.saliency.methods.base import SaliencyMethod

STEPS = (32, 128)
"""The second is tried where the first leaves a large gap."""
MIN_STEPS = 8
TOKEN_BUDGET = 32_768
"""For each try."""


class IntegratedGradients(SaliencyMethod):
    """It explains the log-odds, which keep their gradient where a probability has saturated."""

    key = "integrated_gradients"
    name = "Integrated Gradients"
    description = (
        "Adds up each word's gradient while all words fade in from the mask token. The scores should add up to the "
        "change in the class's log-odds, and the completeness gap says how far they miss it."
    )
    colour = "#0072B2"
    unit = "log-odds"
    needs = "gradients"

    def prepare(self) -> None:
        import captum.attr  # noqa: F401

    def attribute(self, batch: Batch, text: int, target: int, advance: Advance) -> Attribution:
        most = max(TOKEN_BUDGET // int(batch.sizes[text]), MIN_STEPS)
        left, tries = 1.0, []
        for steps in sorted({min(steps, most) for steps in STEPS}):
            tries.append(_integrate(batch, text, target, steps, part_of(advance, 0.7 * left)))
            left *= 0.3
            if not has_large_gap(tries[-1]):
                break
        advance(left)
        return min(tries, key=lambda found: abs(completeness_gap(found) or 0.0))


def _integrate(batch: Batch, text: int, target: int, steps: int, advance: Advance) -> Attribution:
    from captum import attr

    def log_odds(gates: Any) -> Any:
        advance(len(gates) / steps)
        return path.log_odds(gates, target)

    with batch.embedding_path(text) as path:
        scores = attr.IntegratedGradients(log_odds).attribute(
            path.present, n_steps=steps, internal_batch_size=path.steps_per_batch
        )
        base, output = path.ends(target)
        return Attribution(scores[0].detach().cpu().numpy().astype(np.float64), base, output)
