"""Findings for an audience: exhibits, their images, and the report."""
