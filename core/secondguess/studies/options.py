"""What a study asks, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal
from unicodedata import category

from secondguess.declaring import Options, one_of, option, require, whole_number
from secondguess.errors import UserError
from secondguess.options import MODEL, SEED

Layout = Literal["single", "pair"]

PORT, PREVIEW_PORTS = 8601, range(8602, 8700)
ITEMS, WORDING = "The items", "What raters read"
MAX_TEXTS, MAX_PRACTICE, MAX_CONDITIONS, MAX_ITEMS = 500, 20, 8, 2000
MAX_NAME, MAX_QUESTION, MAX_PARAGRAPHS = 80, 500, 20_000

QUESTIONS = {
    "single": "How helpful is the highlighting for seeing how the model reached its prediction?",
    "pair": "Which highlighting is more helpful for seeing how the model reached its prediction?",
}
SCALES = {
    "single": ("Not at all helpful", "Slightly helpful", "Moderately helpful", "Very helpful", "Extremely helpful"),
    "pair": ("A, clearly", "A, slightly", "No preference", "B, slightly", "B, clearly"),
}
INSTRUCTIONS = (
    "A computer model has sorted some texts into classes. It is right about some, and wrong about others.\n\n"
    "You will see each text with words highlighted. They are meant to show what led the model to its prediction: the "
    "stronger the colour, the more a word counted. Judge the highlighting, not whether the prediction is right.\n\n"
    "A text can come back with other highlighting. Judge it afresh each time."
)
CONSENT = (
    "Your answers, your comments and the time that each takes are stored under a pseudonym, and may be published in "
    "that form. Taking part is voluntary. You can stop at any time, and the person who invited you can erase your "
    "answers if you ask."
)


@dataclass(frozen=True)
class Design(Options):
    """A wording that is left empty gets the usual one for the layout."""

    layout: Layout = "single"
    texts: int = option(
        20, "How many texts: half correct predictions, and half wrong.", group=ITEMS, check=whole_number(2, MAX_TEXTS)
    )
    practice: int = option(2, "Items that do not count.", group=ITEMS, check=whole_number(0, MAX_PRACTICE))
    question: str = option("", "The question below each item.", group=WORDING)
    scale: str | Sequence[str] = option((), "The labels of 1 to 5, as A|B|C|D|E.", group=WORDING)
    instructions: str = option(
        "", "The instructions on the first page. On the command line, @FILE reads them from a file.", group=WORDING
    )
    consent: str = option("", "What a rater agrees to. On the command line, @FILE reads it from a file.", group=WORDING)
    show_label: bool = option(True, "Show the true class.", group=ITEMS)
    top_words: int | None = option(
        None, "Highlight so many words in every map, shaded by their rank.", group=ITEMS, check=whole_number(1, 100)
    )
    agreeing: bool = option(True, "Take only texts for which all the runs predict one class.", group=ITEMS)
    seed: int = option(0, "Seeds the texts and the orders.", group=ITEMS, check=SEED)
    stored_only: bool = option(False, "Load no model, and take only texts whose maps are stored.", group=MODEL)

    def __post_init__(self) -> None:
        super().__post_init__()
        require("design", self.layout, one_of(*QUESTIONS))
        given = self.scale.split("|") if isinstance(self.scale, str) and self.scale else self.scale
        scale = [checked_line(label, "A label of the scale") for label in given or SCALES[self.layout]]
        if len(scale) != 5:
            raise UserError(f"The scale takes five labels, from 1 to 5, not {len(scale)}. Separate them with |.")
        settled = {
            "scale": tuple(scale),
            "question": checked_line(self.question.strip() or QUESTIONS[self.layout], "The question", MAX_QUESTION),
            "instructions": _checked_paragraphs(self.instructions.strip() or INSTRUCTIONS, "instructions"),
            "consent": _checked_paragraphs(self.consent.strip() or CONSENT, "consent"),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    def showings(self, conditions: int) -> list[tuple[int, ...]]:
        """The conditions that are on the screen together, each time that a rater meets a text."""
        return list(combinations(range(conditions), 1 + (self.layout == "pair")))

    def minutes(self, words: Sequence[int], practice_words: Sequence[int], conditions: int) -> int:
        """A rough guess: 200 words a minute, twice that for a text seen before, and 6 seconds a map to decide."""
        showings, maps = len(self.showings(conditions)), 1 + (self.layout == "pair")
        reading = (sum(words) * (1 + showings * maps) / 2 + sum(practice_words) * (1 + maps) / 2) / 200
        deciding = (len(words) * showings + len(practice_words)) * maps / 10
        return max(round(len(f"{self.instructions} {self.consent}".split()) / 200 + reading + deciding), 1)


def checked_line(value: str, what: str, limit: int = MAX_NAME) -> str:
    """With its spacing tidied."""
    line = " ".join(str(value).split())
    if not 0 < len(line) <= limit or any(category(character) in ("Cc", "Cs") for character in line):
        raise UserError(f"{what} must have 1 to {limit} characters, and no control code.")
    return line


def _checked_paragraphs(value: str, what: str) -> str:
    checked_line(value, f"The {what}", MAX_PARAGRAPHS)
    return "\n".join(value.splitlines())
