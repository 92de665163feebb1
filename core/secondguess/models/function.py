"""Any Python function from texts to probabilities, as a `Predictor`."""

import hashlib
import inspect
import sys
import threading
from collections import Counter
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from secondguess.data.labels import label_key
from secondguess.declaring import as_list
from secondguess.errors import UserError
from secondguess.estimators import Outputs
from secondguess.models.consent import Consent
from secondguess.models.importing import code_hash, full_name, import_function, name_of, users_code
from secondguess.models.info import Behaviour, ModelInfo, short_name
from secondguess.models.predictor import Predictor
from secondguess.models.probabilities import as_logits, as_probabilities, names_in, order_of
from secondguess.options import Settings
from secondguess.phrasing import listing

PROBES = [
    "Thank you, this is really good and I love it!",
    "It was not what I paid for, and nobody has answered my 2 messages.",
    "How do I change the name on my account?",
    "The committee will publish its report in March.",
]
SAMPLE_ROWS = 32
PROBE_WORDS, WORDS_PER_PROBE, COMMON_ROWS, ROWS_FOR_WORDS = 1000, 8, 5, 20_000
DIGITS, SAME_ANSWER = 5, 1e-3


def is_function(model: Any) -> bool:
    """A transformers model, its pipeline and an adapter can be called too."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return (callable(model) or hasattr(model, "predict_proba")) and not libraries & {"transformers", "peft", "setfit"}


class FunctionPredictor(Predictor):
    """It is given a list of texts, and a list of their pairs if there are any. Threads take turns to call it."""

    noun = "a function"

    def __init__(self, given: Any, settings: Settings, consent: Consent) -> None:
        module: ModuleType | None
        if isinstance(given, str):
            self.name = full_name(given)
            risk = f"The model is the Python function {self.name}, which you have not run here before."
            given, module = import_function(self.name, consent.require([self.name], risk))
        else:
            self.name, module = name_of(given)
            if module:
                consent.require([self.name], "")
        self._function, self._lock, self._title = (
            getattr(given, "predict_proba", given),
            threading.Lock(),
            short_name(self.name),
        )
        if inspect.isclass(given) or not callable(self._function):
            raise UserError(f"{self._title} is no function from texts to probabilities, and has no predict_proba.")
        self._module_name = module.__name__ if module else None
        owner = getattr(self._function, "__self__", None)
        self.multi_label = settings.multi_label or is_multi_output(owner)
        answer, failure = None, None
        try:
            answer = self._call(PROBES, PROBES[::-1] if self._arguments(required=True) == 2 else None)
        except UserError as error:
            failure = error  # It may know only certain texts.
        named = None if answer is None else names_in(answer)
        self._own = sorted(named) if named else None if self.multi_label else classes_of(owner)
        self.classes = as_list(settings.classes) or self._own or []
        if len(self.classes) < 2:
            raise failure or UserError(
                f"{self._title} does not name two or more classes.",
                "List them with {classes}, in the order of its columns.",
            )
        if named:  # Its own order is that of one text, and fastText's is by probability.
            self._require_names(named)
        self._order = order_of(self._own, self.classes, self._title) if self._own and not named else slice(None)
        known = None if answer is None else self._probabilities(answer, len(PROBES)).round(DIGITS).tolist()
        self._behaviour = Behaviour(code=code_hash(given, self.name, module), answers=known)
        self.fingerprint = _digest([self._title, self.classes, self.multi_label, self._behaviour.code, known])

    @property
    def info(self) -> ModelInfo:
        facts: dict[str, Any] = {"lacks": self.lacks, "multi_label": self.multi_label, "behaviour": self._behaviour}
        return ModelInfo(self.name, self.fingerprint, self.classes, kind="function", **facts)

    def predict(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        return Outputs(
            as_logits(self._probabilities(self._call(texts, pairs), len(texts)), multi_label=self.multi_label)
        )

    def require_fit(self, *, has_pairs: bool, on_cluster: bool) -> None:
        if has_pairs and self._arguments(required=False) == 1:
            raise UserError(
                f"The file has pairs of texts, and {self._title} takes one list.",
                "Let it take a second, or pass {pair:none}.",
            )

    def get_to_know(self, texts: list[str]) -> None:
        rows = Counter(word for text in set(texts[:ROWS_FOR_WORDS]) for word in set(text.split()) if word.isalpha())
        common = sorted(sorted(word for word in rows if rows[word] >= COMMON_ROWS), key=rows.__getitem__, reverse=True)
        words = sorted(common[:PROBE_WORDS])  # Their order shows nothing of a text.
        probes = tuple(" ".join(words[at : at + WORDS_PER_PROBE]) for at in range(0, len(words), WORDS_PER_PROBE))
        if self._behaviour.answers is not None:
            with suppress(UserError):  # It may know only certain texts.
                self._behaviour = self._behaviour.model_copy(update={"probes": probes, "on_probes": self._on(probes)})

    def sample_key(self, texts: list[str], pairs: list[str] | None) -> str:
        answer = self._call(first := texts[:SAMPLE_ROWS], pairs and pairs[:SAMPLE_ROWS])
        return _digest(self._probabilities(answer, len(first)).round(DIGITS).tolist())

    def difference_from(self, earlier: Behaviour) -> str | None:
        """As a clause, if it is not the same function."""
        ours, theirs = self._behaviour.answers, earlier.answers
        if np.shape(ours or []) != np.shape(theirs or []) or not np.allclose(
            ours or [], theirs or [], atol=SAME_ANSWER
        ):
            return "it gives other answers"
        if not np.allclose(self._on(earlier.probes), earlier.on_probes, atol=SAME_ANSWER):
            return "it gives other answers"
        return None if self._behaviour.code == earlier.code else "its code has changed"

    def portable(self) -> Predictor:
        from ray import cloudpickle

        if (name := self._module_name) in sys.modules and "." not in str(name):  # No worker could import it.
            cloudpickle.register_pickle_by_value(sys.modules[str(name)])
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _on(self, probes: tuple[str, ...]) -> tuple[float, ...]:
        if not probes:
            return ()
        answer = self._call([*probes], [*probes[::-1]] if self._arguments(required=True) == 2 else None)
        sums = self._probabilities(answer, len(probes)) @ np.cos(np.arange(len(self.classes)))
        return tuple(sums.round(DIGITS).tolist())

    def _call(self, texts: list[str], pairs: list[str] | None) -> Any:
        with self._lock, users_code(self._title):
            answer = self._function(*([list(texts)] if pairs is None else [list(texts), list(pairs)]))
            return list(answer) if inspect.isgenerator(answer) or isinstance(answer, map) else answer

    def _probabilities(self, answer: Any, texts: int) -> np.ndarray:
        if names := names_in(answer):
            self._require_names(names)
            table = answer if isinstance(answer, pd.DataFrame) else pd.DataFrame(list(answer))
            answer = table.iloc[:, order_of(names, self.classes, self._title)]
        found = as_probabilities(answer, texts, len(self.classes), self._title, multi_label=self.multi_label)
        return found[:, self._order]

    def _require_names(self, names: list[str]) -> None:
        if sorted(map(label_key, names)) != sorted(map(label_key, self.classes)):
            raise UserError(
                f"{self._title} answers with {listing(names, 30)}, and the classes are {listing(self.classes, 30)}.",
                "Return every class for each text, and give {classes} those names or leave it out.",
            )

    def _arguments(self, *, required: bool) -> int | None:
        """How many it needs, or else how many it can take. None if that cannot be told."""
        with suppress(ValueError, TypeError):
            parameters = inspect.signature(self._function).parameters.values()
            if all(one.kind != one.VAR_POSITIONAL for one in parameters):
                placed = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
                return sum(one.default is one.empty or not required for one in placed)
        return None


def classes_of(estimator: Any) -> list[str] | None:
    """Those of a fitted scikit-learn classifier."""
    classes = getattr(estimator, "classes_", None)
    return None if classes is None else list(map(str, classes))


def is_multi_output(estimator: Any) -> bool:
    """Whether a scikit-learn classifier, or the last step of a pipeline, was fitted on several labels."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    classes = getattr(last, "classes_", None)
    return bool(getattr(last, "multilabel_", False)) or (isinstance(classes, list) and np.ndim(classes[0]) == 1)


def _digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
