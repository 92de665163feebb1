"""Analyses that are started from the browser. Nothing here imports torch."""
