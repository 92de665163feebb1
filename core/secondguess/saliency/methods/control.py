"""The control that every method must beat."""

import numpy as np

from secondguess.models.batch import Batch
from secondguess.models.saliency_map import Attribution
from secondguess.progress import Advance
from secondguess.saliency.methods.base import SaliencyMethod


class RandomControl(SaliencyMethod):
    """Scores from 0 to 1 that depend only on the seed and the text."""

    key = "random"
    name = "Random"
    description = "Scores drawn by chance. A method that does no better explains nothing."
    colour = "#8A919C"
    unit = "drawn by chance"
    depends_on_class = False
    seeded = True

    def attribute(self, batch: Batch, text: int, target: int, advance: Advance) -> Attribution:
        generator = np.random.default_rng([self.seed, batch.checksum(text)])
        advance(1.0)
        return Attribution(generator.random(len(batch.spans[text])))
