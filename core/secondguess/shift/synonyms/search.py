"""TextFooler's search (Jin et al. 2020): rank words by deletion, then substitute greedily until the class flips."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from typing import Literal

import numpy as np
import pandas as pd

from secondguess.errors import UserError
from secondguess.progress import Advance
from secondguess.task import Task
from secondguess.words import word_spans

Span = tuple[int, int]
Victim = Callable[[list[str], list[str] | None], np.ndarray]
Similar = Callable[[list[str], list[str]], np.ndarray]
Request = tuple[Literal["margins", "similarities"], list[str]]
Search = Generator[Request, np.ndarray, None]
"""One row's attack. It yields the texts that it needs scored, so that many rows can share a call."""

ROWS_AT_ONCE = 1024
RANKING_SHARE = 1 / 3
"""The most of the budget that ranking may take."""
EXPECTED_QUERIES = 30
"""A guess for the progress bar only."""


@dataclass
class _Attempt:
    text: str
    outcome: str = "failed"
    queries: int = 0
    words_changed: int = 0
    similarity: float = 1.0


def attack_texts(
    victim: Victim,
    texts: list[str],
    pairs: list[str] | None,
    labels: Sequence[int] | np.ndarray,
    substitutes: Sequence[Mapping[Span, list[str]]],
    similarity: Similar,
    *,
    budget: int = 200,
    min_similarity: float = 0.8,
    max_changed: float = 0.3,
    task: Task | None = None,
    advance: Advance | None = None,
) -> pd.DataFrame:
    """For each row its `text`, `outcome`, `queries`, `words_changed` and `similarity`.

    `labels` are the `task`'s, or else positions among the victim's logits. At most `max_changed` of a text's words
    change, but one always may. A failed attack keeps the text that came closest to a flip.
    """
    if budget < 1:
        raise UserError(f"The budget must be at least 1 query for each row, not {budget}.")
    if not -1 <= min_similarity <= 1:
        raise UserError(f"The similarity floor is a cosine, so it must be from -1 to 1, not {min_similarity}.")
    if not 0 < max_changed <= 1:
        raise UserError(f"The share of words to change must be above 0 and at most 1, not {max_changed}.")
    if not len(texts) == len(labels) == len(substitutes) == len(texts if pairs is None else pairs):
        raise ValueError("The texts, pairs, labels and substitutes must be equally many.")

    classes = np.asarray(labels)
    attempts = [_Attempt(text) for text in texts]

    def answer(kind: str, rows: list[int], asked: list[str]) -> np.ndarray:
        if kind == "similarities":
            return np.asarray(similarity([texts[row] for row in rows], asked), dtype=np.float64)
        logits, true = victim(asked, None if pairs is None else [pairs[row] for row in rows]), classes[rows]
        if task is not None:
            logits, true = task.thresholded_logits(logits, true), task.thresholded_labels(true, logits, true)
        return _margins(logits, true)

    waiting = iter(range(len(texts)))
    searches: dict[int, Search] = {}
    requests: dict[int, Request] = {}
    started, reported = 0, 0.0
    while True:
        for row in islice(waiting, ROWS_AT_ONCE - len(searches)):
            searches[row] = _search(attempts[row], substitutes[row], budget, min_similarity, max_changed)
            requests[row] = next(searches[row])
            started = row + 1
        if not searches:
            break
        for kind in ("similarities", "margins"):
            _serve(kind, searches, requests, answer)
        left = sum(EXPECTED_QUERIES / (EXPECTED_QUERIES + attempts[row].queries) for row in searches)
        if advance:
            done = (started - left) / len(texts)
            advance(done - reported)
            reported = done
    if advance and not texts:
        advance(1.0)
    types = {"text": "str", "outcome": "str", "queries": "int64", "words_changed": "int64", "similarity": "float64"}
    return pd.DataFrame(map(vars, attempts), columns=list(types)).astype(types)


def _serve(
    kind: str,
    searches: dict[int, Search],
    requests: dict[int, Request],
    answer: Callable[[str, list[int], list[str]], np.ndarray],
) -> None:
    """Answer every request of one kind with a single call, and move those searches on to their next."""
    due = {row: asked for row, (wanted, asked) in requests.items() if wanted == kind}
    if not due:
        return
    rows = [row for row, asked in due.items() for _ in asked]
    scores = answer(kind, rows, [text for asked in due.values() for text in asked])
    for row, (start, end) in zip(due, pairwise(accumulate(map(len, due.values()), initial=0)), strict=True):
        try:
            requests[row] = searches[row].send(scores[start:end])
        except StopIteration:
            del searches[row], requests[row]


def _margins(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The label's lead over the next class, which is negative exactly where argmax gives another."""
    others = np.array(logits, dtype=np.float64)
    if labels.min() < 0 or labels.max() >= others.shape[1]:
        raise ValueError(f"The labels must be class numbers from 0 to {others.shape[1] - 1}.")
    rows = np.arange(len(others))
    wrong, own = others.argmax(axis=1) != labels, others[rows, labels]
    others[rows, labels] = -np.inf
    margins = own - others.max(axis=1)
    return np.where(wrong, np.minimum(margins, -np.finfo(np.float64).tiny), margins)


def _search(
    attempt: _Attempt, substitutes: Mapping[Span, list[str]], budget: int, min_similarity: float, max_changed: float
) -> Search:
    original = attempt.text
    attempt.queries = 1
    (margin,) = yield "margins", [original]
    if margin < 0:
        attempt.outcome = "already wrong"
        return

    spans = sorted(span for span, words in substitutes.items() if words)
    groups = _groups(spans, int(budget * RANKING_SHARE))
    if len(groups) > 1:
        attempt.queries += len(groups)
        without = yield "margins", [_without(original, group) for group in groups]
        spans = [span for place in np.argsort(without, kind="stable") for span in groups[place]]

    words = sum(original[start].isalnum() for start, _ in word_spans(original))
    most_changes = max(1, int(max_changed * words + 1e-9))
    made: dict[Span, str] = {}
    for span in spans:
        if attempt.queries >= budget or len(made) >= most_changes:
            return
        shift = sum(len(word) - (end - start) for (start, end), word in made.items() if start < span[0])
        before, after = attempt.text[: span[0] + shift], attempt.text[span[1] + shift :]
        trials = [before + word + after for word in substitutes[span]]
        similarities = yield "similarities", trials
        allowed = np.flatnonzero(similarities >= min_similarity)[: budget - attempt.queries]
        if not len(allowed):
            continue
        attempt.queries += len(allowed)
        margins = yield "margins", [trials[place] for place in allowed]
        # Of the substitutes that flip the class, the one that changes the meaning least.
        best = np.where(margins < 0, similarities[allowed], -np.inf).argmax() if margins.min() < 0 else margins.argmin()
        if margins[best] < margin:
            margin, choice = margins[best], allowed[best]
            made[span] = substitutes[span][choice]
            attempt.text, attempt.words_changed = trials[choice], len(made)
            attempt.similarity = float(similarities[choice])
        if margin < 0:
            attempt.outcome = "flipped"
            return


def _groups(spans: list[Span], most: int) -> list[list[Span]]:
    """Each word alone or, where that would take more than `most` queries, with its neighbours."""
    count = min(len(spans), most)
    return [spans[len(spans) * group // count : len(spans) * (group + 1) // count] for group in range(count)]


def _without(text: str, spans: list[Span]) -> str:
    """A word takes the space after it along: some tokenizers make a token of a doubled space."""
    pieces, done = [], 0
    for start, end in spans:
        pieces.append(text[done:start])
        done = end + text.startswith(" ", end)
    return "".join(pieces) + text[done:]
