"""Trying other settings of the estimators on a stored run."""
