"""What a workspace holds: run folders with their manifests and stages, and the database of judgements."""
