"""Why a gate defers a row."""

REASONS = {
    "empty": "empty",
    "too_long": "too long",
    "unfamiliar_language": "in an unfamiliar language",
    "unfamiliar_topic": "on an unfamiliar topic",
    "uncertain": "uncertain",
}
"""Each with its words. The first that applies is given."""
