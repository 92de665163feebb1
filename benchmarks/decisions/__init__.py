"""The estimators, the label queue and the gate on public data."""
