"""The control that every method must beat."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

import numpy as np

from secondguess.model.tokens import Tokens
from secondguess.progress import Advance
from secondguess.saliency.base import Method
from secondguess.saliency.maps import Attribution

if TYPE_CHECKING:
    from secondguess.model.classifier import Classifier


class RandomControl(Method):
    """Scores from 0 to 1 that depend only on the seed and the text."""

    key = "random"
    name = "Random"
    description = "Scores drawn by chance. A method that does no better explains nothing."
    colour = "#8A919C"
    unit = "drawn by chance"
    depends_on_class = False
    seeded = True

    def attribute(
        self, classifier: Classifier, tokens: Tokens, text: int, target: int, advance: Advance
    ) -> Attribution:
        assert tokens.words is not None
        generator = np.random.default_rng([self.seed, zlib.crc32(tokens.ids[tokens.windows[text][0]].tobytes())])
        advance(1.0)
        return Attribution(generator.random(len(tokens.words.spans[text])))
