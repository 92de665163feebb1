"""The options of `problems`."""

from dataclasses import dataclass

from secondguess.declaring import Check, Options, option

MAX_CHARACTERS = 200
YOUR_OWN = "Testing a hypothesis"
SHORT_TEXT = Check(
    lambda text: isinstance(text, str) and bool(text.strip()) and len(text) <= MAX_CHARACTERS,
    f"a text of 1 to {MAX_CHARACTERS} characters",
)


@dataclass(frozen=True)
class SearchOptions(Options):
    encoder: str | None = option(
        None,
        "The sentence encoder that finds topics: a Hugging Face name, a folder, or none. Default: as last time, or "
        "else all-MiniLM-L6-v2 for English texts and a model that is at least as wide.",
    )


@dataclass(frozen=True)
class Hypothesis(Options):
    """A user's guess at rows that fail. All of its conditions must hold."""

    phrase: str | None = option(None, "The texts that have this phrase.", group=YOUR_OWN, check=SHORT_TEXT)
    about: str | None = option(None, "The texts that fit this description.", group=YOUR_OWN, check=SHORT_TEXT)
    where: str | None = option(
        None,
        "A condition on a column of the file: shop=north, shop!=north, price>5, or note~late for a part of a cell.",
        group=YOUR_OWN,
        check=SHORT_TEXT,
    )
    of_class: str | None = option(None, "Only the rows with this true class.", group=YOUR_OWN)
