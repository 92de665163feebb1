"""Certified thresholds: what is promised, the evidence for it, and the folder that holds a gate."""
