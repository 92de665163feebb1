"""The run folder: writing it stage by stage, and reading it back."""
