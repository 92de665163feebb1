"""A transformers sequence classifier as a `Predictor`. Finding and identifying one does not import torch."""
