"""Natural language inference: whether one text entails or contradicts another."""

import numpy as np
import transformers

from secondguess.errors import UserError
from secondguess.models.huggingface.encoder import Encoder, load
from secondguess.phrasing import listing
from secondguess.progress import Advance

ENTAILMENT, NEUTRAL, CONTRADICTION = range(3)


class Inference:
    def __init__(self, name: str, device: str, purpose: str, *, exact: bool = False) -> None:
        model, self.tokenizer = load(transformers.AutoModelForSequenceClassification, name, purpose)
        labels = {str(label).lower(): int(place) for place, label in model.config.id2label.items()}
        if sorted(labels) != ["contradiction", "entailment", "neutral"]:
            raise UserError(
                f"{name} is not an NLI model: its classes are {listing(labels)}. "
                "Use one with the classes entailment, neutral and contradiction."
            )
        self._columns = [labels["entailment"], labels["neutral"], labels["contradiction"]]
        self._encoder = Encoder(model, self.tokenizer, device, exact=exact)

    def __call__(self, premises: list[str], hypotheses: list[str], advance: Advance | None = None) -> np.ndarray:
        """For each pair the probabilities of entailment, of neither and of contradiction."""
        if not premises:
            return np.empty((0, 3), dtype=np.float32)
        tokens = self._encoder.tokenize(premises, hypotheses)
        logits = self._encoder.run(tokens, lambda rows, logits, hidden, mask: logits, advance, only_logits=True)
        return logits.softmax(dim=-1).cpu().numpy()[:, self._columns]
