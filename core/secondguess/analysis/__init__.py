"""From a model and a file to a stored run, and the questions that every run can answer."""
