"""The interface through which secondguess uses any classifier."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np

from secondguess.arrays import Array
from secondguess.errors import UserError, is_out_of_memory
from secondguess.estimators import Outputs
from secondguess.messages import Message
from secondguess.models.batch import Batch, TextBatch
from secondguess.models.info import CANNOT, Capability, ModelInfo
from secondguess.options import Truncation
from secondguess.phrasing import listing
from secondguess.progress import say_once

Backend = tuple[str, Callable[[Array], Array]]
"""The name of the device that estimators compute on, and a function that moves an array to it."""
ON_CPU: Backend = "cpu", np.asarray
T = TypeVar("T")


def on_backend(backend: Backend, work: Callable[[Backend], T]) -> T:
    """Work that a GPU has no memory for is done on the CPU, which gives the same figures."""
    try:
        return work(backend)
    except RuntimeError as error:
        if backend[0] == ON_CPU[0] or not is_out_of_memory(error):
            raise
    say_once(f"An estimator does not fit in the memory of {backend[0]}, so the CPU computes it.")
    return work(ON_CPU)


class Predictor(ABC):
    """A classifier of any kind. Subclass it, and give an instance to `analyze` in the place of a model.

    A subclass sets the attributes and writes `predict`. That is enough for the analysis, occlusion, SHAP, attacks and
    gates. A run cannot find such a model again by itself, so later commands take it as `model=`.

    Attributes
    ----------
    name : str
        What runs and reports call it.
    fingerprint : str
        Any text that changes whenever its answers do. Cached results are keyed by it.
    classes : list of str
        The classes, in the order of its logits.
    capabilities : frozenset of str
        Add "embeddings" if `predict` returns them, and otherwise a sentence encoder's are borrowed.
    multi_label : bool
        Whether each logit is meant for a sigmoid of its own.

    Examples
    --------
    >>> from secondguess.estimators import Outputs
    >>> class Shouting(Predictor):
    ...     name, fingerprint, classes = "Shouting", "v1", ["calm", "angry"]
    ...
    ...     def predict(self, texts, pairs=None):
    ...         return Outputs(logits=[[0.5, text.count("!")] for text in texts])
    >>> Shouting().predict(["Fine.", "No!"]).logits.argmax(axis=1)
    array([0, 1])
    """

    name: str
    fingerprint: str
    classes: list[str]
    capabilities: frozenset[Capability] = frozenset()
    multi_label: bool = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @abstractmethod
    def predict(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        """The `logits` of each text, and its `embeddings` if there are any. Log-probabilities serve as logits."""

    @property
    def info(self) -> ModelInfo:
        """Made anew each time, since a model that is fitted again in place changes its fingerprint."""
        if missing := [name for name in ("name", "fingerprint", "classes") if not hasattr(self, name)]:
            raise UserError(f"{type(self).__name__} needs the attributes {listing(missing)}.")
        if type(self).encode is Predictor.encode and (others := sorted(set(self.capabilities) - {"embeddings"})):
            raise UserError(f"{type(self).__name__} lists {listing(others)}, but `predict` can only give embeddings.")
        classes = list(map(str, self.classes))
        # Two models may well both call themselves "v1".
        revision = hashlib.sha256(ascii([self.name, str(self.fingerprint), classes]).encode()).hexdigest()
        return ModelInfo(self.name, revision, classes, kind="custom", lacks=self.lacks, multi_label=self.multi_label)

    @property
    def lacks(self) -> dict[Capability, str]:
        return {one: reason for one in get_args(Capability) if (reason := self.why_not(one))}

    def why_not(self, capability: Capability) -> str | None:
        """Why the model lacks a capability, as a clause, or None if it has it."""
        if capability == "words" or capability in self.capabilities:
            return None
        if capability == "embeddings":
            return "the model gives no embeddings"
        return Message(f"{self.noun} gives no access to its layers", code=CANNOT)

    def encode(self, texts: list[str], pairs: list[str] | None = None, *, words: bool = False) -> Batch:
        """Make texts ready for any number of passes. Their `words` are traced only on request, since that is slow."""
        return TextBatch(self._checked_predict, texts, pairs, multi_label=self.multi_label, at_once=self.chunk_texts)

    def head_probabilities(
        self, embeddings: np.ndarray, temperatures: list[float], *, passes: int, seed: int
    ) -> np.ndarray:
        """For each temperature, the mean probabilities under dropout in the head. It needs the capability `head`."""
        raise NotImplementedError

    # The rest concerns where and how it runs. The defaults suit a model that looks after that itself.

    noun = "the model"
    chunk_texts = 512
    """The most texts that it is given at once. A stopped job keeps the chunks that it has finished."""
    device: Any = "cpu"
    precision: Any = "its own"
    backend: Backend = ON_CPU
    reading: Truncation = Truncation()
    """How it cuts long texts."""

    def facts(self) -> dict[str, Any]:
        """What a run notes about the way that it works."""
        return {"has_dropout": self.why_not("dropout") is None, "why_no_attention": self.why_not("attention")}

    def require_fit(self, *, has_pairs: bool, on_cluster: bool) -> None:  # noqa: B027
        """Refuse a job that it cannot do."""

    def get_to_know(self, texts: list[str]) -> None:  # noqa: B027
        """A chance to note how it treats the words of the analysed rows, so that it can be known again."""

    def sample_key(self, texts: list[str], pairs: list[str] | None) -> str | None:
        """For a model whose fingerprint may miss a change, a digest of its answers on a few of the rows."""
        return None

    def cost(self, texts: int) -> str | None:
        """In words, for a model that is paid by the request."""
        return None

    def uncached(self, texts: list[str], pairs: list[str] | None) -> int:
        """How many of the texts it would have to work on."""
        return len(texts)

    def keep_answers_in(self, folder: Path | None) -> None:  # noqa: B027
        """Offer it a folder, which the caller has locked, for a cache of its own."""

    def answers(self, texts: list[str], pairs: list[str] | None) -> list[str] | None:
        """What it has said of each text, for a model that answers in words."""
        return None

    def load_for_single_texts(self) -> None:  # noqa: B027
        """Load it now, and set it up to answer one text quickly while other threads use it too."""

    def unload(self) -> None:  # noqa: B027
        """Free its memory until it is next needed."""

    def portable(self) -> "Predictor":
        """One that can be pickled and sent to a machine that shares no disk with this one."""
        return self

    def on_worker(self, device: str, cores: int) -> str:
        """Settle on a cluster's worker, and give any notice that the user should see."""
        return ""

    def _checked_predict(self, texts: list[str], pairs: list[str] | None) -> Outputs:
        found = self.predict(texts, pairs)
        if not isinstance(found, Outputs) or found.logits.shape != (len(texts), len(self.classes)):
            raise UserError(
                f"{type(self).__name__}.predict must return Outputs whose logits have a line for each text, and a "
                f"column for each of its {len(self.classes):,} classes."
            )
        if (found.embeddings is None) == ("embeddings" in self.capabilities):
            raise UserError(
                f"{type(self).__name__} must list 'embeddings' in `capabilities` if, and only if, it has them."
            )
        return found
