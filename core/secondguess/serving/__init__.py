"""The dashboard's side of the library: its process, its access rules, its jobs and its live model."""
