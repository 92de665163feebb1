"""The `Predictor` interface, and the kinds of model that stand behind it."""
