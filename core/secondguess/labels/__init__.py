"""Reviewing and correcting a run's labels."""
