"""What people enter, which cannot be computed again: rating studies, in the workspace's SQLite file."""
