"""The search for adversarial synonyms, and the helper models that it needs."""
