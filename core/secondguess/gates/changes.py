"""Drift in words: what the new texts have more of than those that a gate was certified on."""

import numpy as np
import pandas as pd

from secondguess.analysis.terms import Vocabulary, describing_terms, whole_texts
from secondguess.estimators.hashed_text import MOST_CHARACTERS, Frequencies, hashes_of
from secondguess.gates.drift import MIN_DISTANCE, DriftWatch
from secondguess.gates.folder import GateRecord
from secondguess.phrasing import percent, shorten

MOST_TOPICS = 2
LEAST_RISE = 1.5
"""The factor by which a topic must have grown to be named."""


def changes_in(
    record: GateRecord,
    terms: Frequencies | None,
    watch: DriftWatch,
    sample: pd.DataFrame,
    unfamiliar: int,
    accepted: int,
) -> list[str]:
    """A sentence for each kind of drift that is clear. The `sample` has some of the rows, with their texts."""
    known, clear = record.reference, {name for name, distance in watch.distances().items() if distance.is_clear}
    if not clear:
        return []
    namer, told = _Namer(sample, terms), list[str]()
    if unfamiliar / watch.rows > known.unfamiliar + MIN_DISTANCE:
        is_foreign = (sample["reason"] == "unfamiliar_language").sum() > sample["unfamiliar"].sum() / 2
        kind = "in an unfamiliar language or jargon" if is_foreign else "on unfamiliar topics"
        words = namer.words(sample["unfamiliar"])
        told.append(
            f"{percent(unfamiliar / watch.rows, 0)} of the texts are {kind}, against {percent(known.unfamiliar, 0)} "
            f"before{f', with words such as {words}' if words else ''}."
        )
    if "topics" in clear and known.topics:
        familiar = sample[~sample["unfamiliar"]]
        shares = np.bincount(familiar["topic"], minlength=len(known.topics)) / len(sample)
        for topic in _risen(shares, np.array(known.topics))[:MOST_TOPICS]:
            if words := namer.words((sample["topic"] == topic) & ~sample["unfamiliar"]):
                told.append(f"Texts about {words} are {_against(shares[topic], known.topics[topic])}.")
    if "classes" in clear and known.classes:
        shares = watch.counts["classes"] / watch.rows
        top = int((shares - known.classes).argmax())
        name = shorten(record.task.first_class_names[top], 60)
        told.append(f"Predictions of “{name}” are {_against(shares[top], known.classes[top])}.")
    if "novelty" in clear and not told:
        words = namer.words(sample["novelty"] >= sample["novelty"].median())
        told.append(f"Their wording has changed{f', towards words such as {words}' if words else ''}.")
    if "scores" in clear or not told:
        coverage = percent(record.certificate["coverage"], 0)
        told.append(f"The gate accepts {percent(accepted / watch.rows, 0)} of them, against {coverage} before.")
    return told


def _risen(shares: np.ndarray, before: np.ndarray) -> list[int]:
    order = np.argsort(before - shares, kind="stable")
    return [int(one) for one in order if shares[one] > max(LEAST_RISE * before[one], before[one] + MIN_DISTANCE / 2)]


def _against(share: float, before: float) -> str:
    return f"{percent(share, 0)} of the rows, against {percent(before, 0)} before"


class _Namer:
    def __init__(self, sample: pd.DataFrame, terms: Frequencies | None) -> None:
        texts = whole_texts(sample.assign(text_pair=sample.get("text_pair", "")))
        self._vocabulary, self._presence = Vocabulary.learn([text[:MOST_CHARACTERS] for text in texts])
        self._before = None if terms is None else terms.of(hashes_of(self._vocabulary.terms)) / terms.rows

    def words(self, members: pd.Series) -> str:
        found = describing_terms(self._vocabulary, self._presence, members.to_numpy(), elsewhere=self._before)
        return ", ".join(f"“{shorten(term, 40)}”" for term in found)
