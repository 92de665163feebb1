"""Whether a new model is worse than an old one anywhere, and the rows that must stay right."""
