"""From texts to logits, embeddings and dropout samples. Only `source` can be imported without torch."""
