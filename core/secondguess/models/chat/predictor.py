"""A chat model as a `Predictor`."""

import hashlib
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

import numpy as np

from secondguess.declaring import as_list
from secondguess.errors import OptionError
from secondguess.estimators import Outputs
from secondguess.models.batch import Batch, TextBatch
from secondguess.models.chat import reading
from secondguess.models.chat.answers import Answer, Answers
from secondguess.models.chat.prompts import message_for
from secondguess.models.chat.server import RefusedError, Reply, Server, checked_endpoint
from secondguess.models.consent import Consent
from secondguess.models.info import ModelInfo
from secondguess.models.predictor import Predictor
from secondguess.options import USUAL_SAMPLES, Settings
from secondguess.phrasing import count
from secondguess.progress import Progress
from secondguess.task import NO_ANSWER

VERSION = 1
"""Raise it when an answer would be read in another way, so that the cached ones are asked for again."""
KEPT_CHARACTERS, TEXTS_PER_THREAD = 500, 16


def consent_subject(settings: Settings) -> list[str]:
    return [checked_endpoint(str(settings.endpoint)), settings.key_variable]


def requests_for(texts: int, samples: int | None, url: str) -> str:
    """`samples` is None until the server has shown whether it gives logprobs."""
    if samples is None:
        return f"{count(texts, 'request')} to {url}, or {texts * (1 + USUAL_SAMPLES):,} if it gives no logprobs"
    return f"{count(texts * (1 + samples), 'request')} to {url}"


class ChatPredictor(Predictor):
    """Its prediction is its likeliest answer. Logprobs, or else sampled answers, say how sure it is."""

    noun = "a chat model"

    def __init__(self, name: object, settings: Settings, consent: Consent, progress: Progress | None) -> None:
        self._labels = as_list(settings.classes)
        if not isinstance(name, str):
            raise OptionError("endpoint", "takes the model's name on that server in the place of the model.")
        if len(self._labels) < 2 or NO_ANSWER in self._labels:
            raise OptionError(
                "endpoint", "needs two or more classes for the model to choose from.", "List them with {classes}."
            )
        if settings.multi_label:
            raise OptionError(
                "multi_label",
                "is not for a chat model, whose one answer gives no probability for each label.",
                "Ask about one label at a time, with {classes:yes,no}.",
            )
        url, variable = subject = consent_subject(settings)
        risk = f"You have not used {url} here before, and it would be sent the texts and any key in {variable}."
        consent.require(subject, risk)
        self.name, self.classes, self._url = name, [*self._labels, NO_ANSWER], url
        self._asked = [VERSION, url, name, self._labels, settings.answer_tokens]
        self.fingerprint = _digest([*self._asked, settings.prompt, settings.samples])
        self._settings, self._progress, self._answers = settings, progress, Answers()
        self._server = Server(name, replace(settings, endpoint=url))
        self._samples: int | None = settings.samples
        """0 once the server has shown that it gives logprobs."""
        self._answered: str | None = None
        """A message that the server has answered."""
        self._waiting = 0
        self._turns = threading.Semaphore(settings.concurrency)

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(self.name, self.fingerprint, self.classes, kind="chat", lacks=self.lacks)

    def predict(self, texts: list[str], pairs: list[str] | None = None) -> Outputs:
        return Outputs(np.log([shares for _, shares in self._answer_all(self._messages(texts, pairs))]))

    def encode(self, texts: list[str], pairs: list[str] | None = None, *, words: bool = False) -> Batch:
        return TextBatch(
            self.predict, texts, pairs, multi_label=False, at_once=TEXTS_PER_THREAD * self._settings.concurrency
        )

    def answers(self, texts: list[str], pairs: list[str] | None) -> list[str]:
        return [self._ask(message).text for message in self._messages(texts, pairs)]

    def require_fit(self, *, has_pairs: bool, on_cluster: bool) -> None:
        if on_cluster:
            raise OptionError(
                "ray", "does not speed up a chat model, whose server does the work.", "Raise {concurrency}."
            )
        if not has_pairs and "{pair}" in (self._settings.prompt or ""):
            raise OptionError(
                "prompt", "has a place for a second text, and the file has none.", "Name its column with {pair}."
            )

    def cost(self, texts: int) -> str:
        self._waiting = texts
        return requests_for(texts, self._samples, self._url)

    def uncached(self, texts: list[str], pairs: list[str] | None) -> int:
        def is_cached(message: str) -> bool:
            first = self._answers.get(self._key(message, None))
            return first is not None and all(self._answers.get(self._key(message, n)) for n in self._sampled(first))

        return sum(not is_cached(message) for message in set(self._messages(texts, pairs)))

    def keep_answers_in(self, folder: Path | None) -> None:
        self._answers.keep_in(folder)

    def _messages(self, texts: list[str], pairs: list[str] | None) -> list[str]:
        rows = zip(texts) if pairs is None else zip(texts, pairs, strict=True)
        return [message_for(self._settings.prompt, row, self._labels) for row in rows]

    def _answer_all(self, messages: list[str]) -> list[tuple[str, np.ndarray]]:
        # The shortest goes first and alone: it settles how the server is asked, and cannot be refused for its length.
        first, *rest = sorted(dict.fromkeys(messages), key=len)
        found = {} if self._answered else {first: self._answer(first)}
        pool = ThreadPoolExecutor(self._settings.concurrency)
        try:
            futures = {
                message: pool.submit(self._answer, message) for message in (first, *rest) if message not in found
            }
            for future in wait(futures.values(), return_when=FIRST_EXCEPTION).done:
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)
        found |= {message: future.result() for message, future in futures.items()}
        return [found[message] for message in messages]

    def _answer(self, message: str) -> tuple[str, np.ndarray]:
        first = self._ask(message)
        samples = [self._ask(message, number).text for number in self._sampled(first)]
        weights = np.array(first.weights) if first.weights else reading.weights_from_samples(samples, self._labels)
        return first.text, reading.probabilities_of(reading.class_in(first.text, self._labels), weights)

    def _sampled(self, first: Answer) -> range:
        """The numbers of the samples that a text needs."""
        is_settled = first.weights or reading.class_in(first.text, self._labels) is None
        return range(0 if is_settled else self._settings.samples or USUAL_SAMPLES)

    def _ask(self, message: str, sample: int | None = None) -> Answer:
        if known := self._answers.get(key := self._key(message, sample)):
            self._answered = self._answered or (None if known.text.startswith("[") else message)
            return known
        with self._turns:
            reply = self._reply(message, sample)
        if isinstance(reply, RefusedError):
            return self._answers.put(key, Answer(f"[{reply}]"))
        self._answered, text = self._answered or message, reading.THINKING.sub("", reply.text).strip()[:KEPT_CHARACTERS]
        if self._samples is None:
            self._note_logprobs(bool(reply.tokens))
        named = reading.class_in(text, self._labels)
        if sample is not None or named is None or not reply.tokens:
            return self._answers.put(key, Answer(text))
        return self._answers.put(
            key, Answer(text, reading.weights_from_logprobs(reply.tokens, self._labels, named).tolist())
        )

    def _reply(self, message: str, sample: int | None) -> Reply | RefusedError:
        """A refusal is the text's own only if it comes twice, around an answer to another. Spent credit is not."""
        try:
            return self._server.ask(message, sample)
        except RefusedError:
            if self._answered is None:
                raise
        self._server.ask(self._answered, sample)
        try:
            return self._server.ask(message, sample)
        except RefusedError as error:
            return error

    def _note_logprobs(self, are_given: bool) -> None:
        self._samples = 0 if are_given else USUAL_SAMPLES
        if not are_given and self._progress and self._waiting:
            self._progress.say(f"The server gives no logprobs, so this takes up to {self.cost(self._waiting)}.")

    def _key(self, message: str, sample: int | None) -> str:
        return _digest([*self._asked, message, sample, sample is None and self._settings.samples is None])[:32]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
