"""The public functions, one for each command. Each imports its feature only when it is called, so `--help` is quick."""
