"""What a user would write with transformers alone."""

from typing import Any

import numpy as np
import torch

BATCH_ROWS = 32


@torch.inference_mode()
def plain_pass(model: Any, tokenizer: Any, texts: list[str], *, embed: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Logits and first-token embeddings, in batches in file order."""
    logits, embeddings = [], [torch.empty(0)]
    for start in range(0, len(texts), BATCH_ROWS):
        batch = tokenizer(texts[start : start + BATCH_ROWS], padding=True, truncation=True, return_tensors="pt")
        output = model(**batch.to(model.device), output_hidden_states=embed)
        logits.append(output.logits.float().cpu())
        if embed:
            embeddings.append(output.hidden_states[-1][:, 0].float().cpu().clone())
    return torch.cat(logits).numpy(), torch.cat(embeddings).numpy()
