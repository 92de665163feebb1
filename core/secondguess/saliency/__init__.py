"""Which words decided a prediction, and which method of finding them deserves belief."""
