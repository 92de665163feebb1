"""An outside check on whether changed texts still say what their originals said."""

import numpy as np

from secondguess.progress import Advance
from secondguess.shift.synonyms.nli import CONTRADICTION, Inference
from secondguess.shift.synonyms.passages import changed_passages

NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
"""It takes no part in making the texts."""
MARGIN = 100


def contradicted(
    originals: list[str],
    changed: list[str],
    *,
    model: str = NLI_MODEL,
    device: str = "auto",
    advance: Advance | None = None,
) -> np.ndarray:
    """Whether each changed text, or any changed passage of a long one, contradicts its original.

    An unchanged text is put to the model like any other, by its opening, so that it can serve as a control.
    """
    rows, premises, hypotheses = [], [], []
    for row, (old, new) in enumerate(zip(originals, changed, strict=True)):
        for premise, hypothesis in changed_passages(old, new, MARGIN) or [(old[: 3 * MARGIN],) * 2]:
            rows.append(row)
            premises.append(premise)
            hypotheses.append(hypothesis)
    found = np.zeros(len(originals), dtype=bool)
    if rows:
        judge = Inference(str(model), device, "looks for contradictions", exact=True)
        found[np.array(rows)[judge(premises, hypotheses, advance).argmax(axis=1) == CONTRADICTION]] = True
    elif advance:
        advance(1.0)
    return found
