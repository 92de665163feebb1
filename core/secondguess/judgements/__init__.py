"""What people enter, which cannot be computed again: studies, reviewed labels and pins, in one SQLite file."""
