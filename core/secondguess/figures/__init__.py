"""Plotly figures from plain tables. They set no background or text colour, so they suit either theme."""
