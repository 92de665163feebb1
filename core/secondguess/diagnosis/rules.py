"""A problem's rule: which rows it takes in, and how it reads."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from secondguess.diagnosis.corpus import Corpus
from secondguess.diagnosis.phrases import FEATURES, matches, pattern_of
from secondguess.phrasing import shorten
from secondguess.words import count_words

RuleKind = Literal["class", "phrase", "feature", "short", "long", "truncated", "topic"]


@dataclass(frozen=True)
class Rule:
    """One condition, which with a `label` holds only within that true class."""

    kind: RuleKind
    label: int | None = None
    value: str = ""
    """The phrase, or the key of the surface feature."""
    bound: float = 0.0
    """A number of words, or a topic's least cosine with its centre."""
    words: list[str] = field(default_factory=list)
    """Those that describe a topic, or by which a feature shows."""
    centre: list[float] = field(default_factory=list, repr=False)

    def holds(self, corpus: Corpus) -> np.ndarray:
        is_of_class = np.ones(len(corpus), dtype=bool) if self.label is None else corpus.labels == self.label
        return is_of_class & self._condition(corpus)

    def name(self, classes: list[str], *, texts: bool = True, is_whole: bool = True) -> str:
        """Without `texts`, it has no word that is drawn from the rows."""
        subject = "Texts" if self.label is None else f"{quoted(classes[self.label])} texts"
        match self.kind:
            case "class":
                return f"Texts of the class {quoted(classes[self.label or 0])}" if is_whole else f"The other {subject}"
            case "phrase":
                return f"{subject} with {quoted(self.value, 80) if texts else 'one phrase'}"
            case "feature":
                examples = f" ({', '.join(self.words)})" if self.words and texts else ""
                return f"{subject} with {FEATURES[self.value].title}{examples}"
            case "short":
                return f"{subject} of at most {self.bound:,.0f} word{'' if self.bound == 1 else 's'}"
            case "long":
                return f"{subject} of {self.bound:,.0f} words or more"
            case "truncated":
                return f"{subject} that are too long for the model to read whole"
        if not (self.words and texts):
            return f"{subject} on one topic"
        return f"{subject} about {', '.join(map(quoted, self.words))}"

    def _condition(self, corpus: Corpus) -> np.ndarray | bool:
        match self.kind:
            case "phrase":
                return matches(pattern_of(self.value), corpus.texts)
            case "feature":
                return matches(FEATURES[self.value].pattern, corpus.texts)
            case "short" | "long":
                lengths = np.array(list(map(count_words, corpus.texts)))
                return lengths <= self.bound if self.kind == "short" else lengths >= self.bound
            case "truncated":
                return corpus.rows["truncated"].to_numpy()
            case "topic":
                return corpus.points @ np.array(self.centre, dtype=np.float32) >= self.bound
        return True


def quoted(text: str, width: int = 50) -> str:
    return f"“{shorten(text, width)}”"


def first_match(rules: list[Rule], corpus: Corpus, positions: np.ndarray | None = None) -> np.ndarray:
    """For each row, or each at the positions, the place of the first rule that holds for it, or -1."""
    found = []
    for chunk in corpus.chunks(positions):
        found.append(places := np.full(len(chunk), -1, dtype=np.int8))
        for place, rule in enumerate(rules):
            places[(places < 0) & rule.holds(chunk)] = place
    return np.concatenate(found)


def compared_rows(places: np.ndarray, rules: list[Rule], *, is_class: bool) -> np.ndarray:
    """The rows that give a problem its expected rate, from each row's place among the rules.

    A weak class is still the right comparison for a part of it.
    """
    return np.array([*(rule.kind == "class" and not is_class for rule in rules), True])[places]
