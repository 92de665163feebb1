"""TATU: training a trust-aware model, and getting prediction, uncertainty and saliency from one pass."""
