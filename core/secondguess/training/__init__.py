"""Training a plain or a TATU classifier, and getting prediction, uncertainty and saliency from one pass."""
