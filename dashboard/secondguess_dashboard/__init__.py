"""The secondguess dashboard. Start it with `secondguess serve`."""
