"""What is known of a model without running it, and what a run or a gate stores of that."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from secondguess.files.records import Record
from secondguess.models.card import Card
from secondguess.models.long_texts import with_defaults
from secondguess.models.word_head import WordHead
from secondguess.options import Truncation

Capability = Literal["embeddings", "words", "attention", "states", "gradients", "dropout", "head", "head_dropout"]
"""What a model may give beyond logits. `words` is knowing which words it reads, and `head` running its head alone."""
Kind = Literal["huggingface", "zero_shot", "setfit", "function", "chat", "custom", "imported"]
TRANSFORMERS_KINDS = ("huggingface", "zero_shot")
FUNCTION = "py:"
"""What the name of a function starts with."""
CANNOT = "cannot"
"""The code of a reason that lies in the kind of model."""

TARGET_LABELS = {"false": "0", "no": "0", "true": "1", "yes": "1"}
"""What a target's labels may be, apart from 0 and 1."""


class Weights(Record):
    """A hash of a loaded model without its configuration, which each release of transformers writes differently."""

    hash: str
    transformers: str


class EncoderRecord(Record):
    """A sentence encoder, as a run or a gate stores it."""

    name: str
    probe: list[float]
    """Its embedding of a fixed text, by which it is known again."""


class Behaviour(Record):
    """What a function is known again by, since there are no weights to hash."""

    code: str
    """A hash of its source."""
    answers: list[list[float]] | None
    """Its probabilities for some fixed texts, if it takes them."""
    probes: tuple[str, ...] = ()
    """The words that many of the analysed rows have, dealt into texts."""
    on_probes: tuple[float, ...] = ()
    """A weighted sum of its probabilities for each."""


class ModelRecord(Record):
    name: str
    revision: str
    kind: Kind
    method: str | None = None
    recipe: dict[str, Any] | None = None
    """What the seeds of a model that `train` made have in common."""
    temperature: float = 1.0
    target: str | None = None
    tokenizer: dict[str, Any] | None = None
    """Where the tokenizer is, if it does not lie with the model."""
    weights: Weights | None = None
    moved_to: str | None = None
    base: dict[str, Any] | None = None
    """Where an adapter's base is."""
    behaviour: Behaviour | None = None
    encoder: EncoderRecord | None = None
    """The one whose embeddings stand in for its own."""


@dataclass(frozen=True)
class ModelInfo:
    """`revision` is the model's fingerprint. `classes` is None where only loading the model can tell them."""

    name: str
    revision: str
    classes: list[str] | None
    _: KW_ONLY
    kind: Kind
    lacks: dict[Capability, str] = field(default_factory=dict)
    """The capabilities that it is known not to have, each with the reason."""
    card: Card | None = None
    target: str | None = None
    """The one output of a multi-label head that is analysed."""
    declares_problem_type: bool = True
    """If not, its head may be meant for a softmax or for sigmoids."""
    multi_label: bool = False
    outputs: list[str] | None = None
    """All those of a multi-label head, if the user picked from them or put them in another order."""
    behaviour: Behaviour | None = None

    @property
    def is_tatu(self) -> bool:
        return self.card is not None and self.card.record.method == "tatu"

    @property
    def word_head(self) -> WordHead | None:
        """The one that was trained with it."""
        return self.card.word_head if self.card else None

    @property
    def temperature(self) -> float:
        """Only TATU has one of its own."""
        return self.card.record.temperature if self.card and self.is_tatu else 1.0

    @property
    def head_temperatures(self) -> dict[str, float]:
        """The temperature of each variant of probabilities that comes from sampling its head."""
        return {"head_dropout": 1.0} | ({"tatu": self.temperature} if self.is_tatu else {})

    def label_map(self, chosen: dict[str, str]) -> dict[str, str]:
        """Labels mean what they did in training, unless the user maps them anew."""
        if self.target is not None and not chosen:
            return TARGET_LABELS
        return chosen or (self.card.record.label_map if self.card else {})

    def reading(self, chosen: Truncation) -> Truncation:
        """A model reads long texts as it did in training, unless told otherwise."""
        return with_defaults(chosen, self.card.record.reading) if self.card else chosen

    def record(self) -> ModelRecord:
        return ModelRecord(
            name=self.name,
            revision=self.revision,
            kind=self.kind,
            method=self.card.record.method if self.card else None,
            recipe=self.card.recipe if self.card else None,
            temperature=self.temperature,
            target=self.target,
            behaviour=self.behaviour,
        )


def short_name(name: str) -> str:
    """A model's, with no folder or owner."""
    return Path(name.removeprefix(FUNCTION)).name.replace(".py:", ":")
