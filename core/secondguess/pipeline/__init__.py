"""The stages of an analysis, in order."""
