"""Findings for an audience: charts, tables, exhibits, pins, the report and the terminal."""
