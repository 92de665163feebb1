"""From texts to logits, embeddings, attention and dropout samples. Finding a model imports no torch."""
