"""Naming a model's problems in words, finding their causes, and auditing its training labels."""
