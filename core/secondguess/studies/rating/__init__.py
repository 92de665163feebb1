"""The raters' own web app. It has the rating pages and nothing else."""
