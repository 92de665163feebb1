"""Running a predictor: over a whole file in resumable chunks, here or on Ray, or on a few new texts."""
