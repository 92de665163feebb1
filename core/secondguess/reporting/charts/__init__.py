"""Plotly figures that any run has, from plain tables. They set no background or text colour, so they fit any theme."""
