"""Why a gate defers a row."""

REASONS = {
    "empty": "empty",
    "too_long": "too long",
    "no_class": "answered with no class",
    "unfamiliar_language": "in an unfamiliar language",
    "unfamiliar_topic": "on an unfamiliar topic",
    "uncertain": "uncertain",
}
"""Each with its words. The first that applies is given."""
