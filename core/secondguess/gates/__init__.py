"""Certified thresholds: a promise, the evidence for it, and putting new texts through it."""
