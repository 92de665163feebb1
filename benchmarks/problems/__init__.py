"""Faults that are planted in public data sets, and how well `problems` and `audit` find them."""
