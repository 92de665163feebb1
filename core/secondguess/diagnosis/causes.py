"""Why a set of rows fails, and the rows that show it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from secondguess.arrays import unit_rows
from secondguess.diagnosis.corpus import Corpus
from secondguess.diagnosis.excess import Verdict
from secondguess.diagnosis.label_noise import LabelDoubt
from secondguess.diagnosis.neighbourhood import Files, Neighbourhood
from secondguess.diagnosis.phrases import matches, pattern_of
from secondguess.diagnosis.records import Cause, Finding
from secondguess.diagnosis.shortcuts import Predict, find_missing_phrase, find_shortcut

EXAMPLES = 4
MIN_ERRORS = 4
MOSTLY = 0.8
COMMON_MISTAKE = 0.2
"""The share of the errors that one pair of label and prediction must have to be looked into."""
DOUBTED = 0.5
RELABELLED = 0.17
"""The least share of the training rows that a problem should have, that is found under another label."""
SCARCE_CLASS, SCARCE_LABEL, SCARCE_TEXTS = 0.3, 0.25, 0.35
"""The most training rows that are too few, as shares of those that the analysed file would suggest."""
DISCORD, CONFLICT = 0.15, 0.5
"""How much less the analysed labels must agree among themselves than the training labels do, and the most
`label_coverage` at which the two files still conflict."""
MIXED = 0.4
"""Analysed labels that disagree this much among themselves are no evidence against the training labels."""
FEWEST_TO_ADD = 20


@dataclass(frozen=True)
class Training:
    """All the training rows, their doubt, and the sample of them that was compared with the analysed rows."""

    whole: Corpus
    doubt: LabelDoubt
    sample: Corpus

    @cached_property
    def sampled(self) -> np.ndarray:
        return self.whole.rows.index.get_indexer(self.sample.rows.index)

    @property
    def is_doubted(self) -> np.ndarray:
        return self.doubt.doubt > DOUBTED


class Diagnosis:
    """`analysed` is a sample of the run's rows, in the same space as any training rows."""

    def __init__(self, analysed: Corpus, classes: int, training: Training | None, predict: Predict | None) -> None:
        self.analysed, self._classes, self.training, self._predict = analysed, classes, training, predict
        self._wrong, self._predictions = (analysed.rows[name].to_numpy() for name in ("wrong", "prediction"))
        self._files = training and Files(analysed, training.sample, classes)

    def finding(self, members: np.ndarray, verdict: Verdict, *, is_problem: bool = True) -> Finding:
        """`members` says which rows of the sample belong."""
        analysed, errors = self.analysed, np.flatnonzero(members & self._wrong)
        points, training = analysed.points, self.training
        typical = errors[np.argsort(-points[errors] @ points[errors].sum(axis=0), kind="stable")[:EXAMPLES]]
        correct = analysed.take(np.flatnonzero(~self._wrong))
        return Finding(
            verdict=verdict,
            cause=self._cause(members, errors) if is_problem and len(errors) >= MIN_ERRORS else Cause(kind="unknown"),
            typical_errors=analysed.rows.index[typical].tolist(),
            similar_correct=_nearest_ids(points[typical], correct, 1),
            nearest_training=_nearest_ids(points[typical], training.sample, 2) if training else [],
        )

    def _cause(self, members: np.ndarray, errors: np.ndarray) -> Cause:
        is_cut = self.analysed.rows["truncated"].to_numpy()
        if is_cut[errors].mean() >= MOSTLY and is_cut[~members].sum() <= 0.5 * (~members).sum():
            return Cause(kind="truncated", evidence={"errors": len(errors), "cut": is_cut[errors].sum()})
        if not (self.training and self._files):
            return find_shortcut(self.analysed, errors, None, np.zeros(0), self._predict) or Cause(kind="unknown")
        near = self._files.around(errors)
        relabelling = self._relabelling(members, errors, near)
        return (
            (None if relabelling else self._scarce_class(errors))
            or self._shortcut(errors)
            or self._wrong_labels(errors, near, relabelling)
            or self._scarce_topic(members, errors, near)
            or Cause(kind="unknown", evidence={"discord": min(near.training_discord, near.analysed_discord)})
        )

    def _scarce_class(self, errors: np.ndarray) -> Cause | None:
        assert self.training
        if (label := _usual(self.analysed.labels[errors], MOSTLY)) is None:
            return None
        labels = self.training.whole.labels
        has, due = (labels == label).sum(), len(labels) * max((self.analysed.labels == label).mean(), 1 / self._classes)
        evidence = {
            "class_rows": has,
            "mean_class_rows": len(labels) / self._classes,
            "to_add": max(due - has, FEWEST_TO_ADD),
        }
        return Cause(kind="scarce", label=label, evidence=evidence) if has <= SCARCE_CLASS * due else None

    def _scarce_topic(self, members: np.ndarray, errors: np.ndarray, near: Neighbourhood) -> Cause | None:
        assert self.training
        if near.label_coverage > SCARCE_LABEL and near.coverage > SCARCE_TEXTS:
            return None
        coverage = min(near.label_coverage, near.coverage)
        missing = (1 - coverage) * members.mean() * len(self.training.whole)
        evidence = {"coverage": coverage, "to_add": max(missing, FEWEST_TO_ADD)}
        return Cause(kind="scarce", label=_usual(self.analysed.labels[errors], MOSTLY), evidence=evidence)

    def _shortcut(self, errors: np.ndarray) -> Cause | None:
        training = self.training
        assert training
        cause = find_shortcut(
            self.analysed, errors, training.sample, training.is_doubted[training.sampled], self._predict
        )
        if cause is None and (label := _usual(self.analysed.labels[errors], MOSTLY)) is not None:
            cause = find_missing_phrase(self.analysed, errors, label, training.sample, self._predict)
        if cause is None:
            return None
        has_it = np.concatenate([matches(pattern_of(cause.phrase), chunk.texts) for chunk in training.whole.chunks()])
        taught = {"training_of_class": float((training.whole.labels[has_it] == cause.prediction).sum())}
        changes = {"training_rows": training.whole.rows.index[has_it].tolist(), "evidence": cause.evidence | taught}
        return cause.model_copy(update=changes)

    def _relabelling(self, members: np.ndarray, errors: np.ndarray, near: Neighbourhood) -> Cause | None:
        """The training rows near the errors that seem to be of their class, and are labelled as the model predicts."""
        training = self.training
        assert training
        labels, size = self.analysed.labels, self._classes
        mistakes, counts = np.unique(labels[errors] * size + self._predictions[errors], return_counts=True)
        mistakes = mistakes[counts >= COMMON_MISTAKE * len(errors)]
        is_suspect = training.is_doubted & np.isin(training.doubt.suggested * size + training.whole.labels, mistakes)
        found = is_suspect[training.sampled] & near.training
        due = (members & np.isin(labels, mistakes // size)).mean() * len(training.sample)
        is_no_better = near.analysed_discord >= max(near.training_discord, MIXED)
        if found.sum() < max(RELABELLED * due, MIN_ERRORS) or near.label_coverage > MOSTLY or is_no_better:
            return None
        # Suspects in the same part of the space belong too, whether or not an error or the sample is next to them.
        centre, suspects = unit_rows(training.sample.points[found].sum(axis=0)), np.flatnonzero(is_suspect)
        cosines = np.concatenate([chunk.points @ centre for chunk in training.whole.chunks(suspects)])
        rows = suspects[cosines >= 0.25 * np.median(training.sample.points[found] @ centre)]
        return Cause(
            kind="training_labels",
            label=_usual(training.doubt.suggested[rows], 1.0),
            prediction=_usual(training.whole.labels[rows], 1.0),
            training_rows=training.whole.rows.index[rows[np.argsort(-training.doubt.doubt[rows])]].tolist(),
        )

    def _wrong_labels(self, errors: np.ndarray, near: Neighbourhood, relabelling: Cause | None) -> Cause | None:
        """Where the files conflict, the one that also disagrees with itself is taken to be wrong."""
        assert self.training and self._files
        label, prediction = (_usual(of[errors], 0.5) for of in (self.analysed.labels, self._predictions))
        evidence = {name: getattr(near, name) for name in ("like_prediction", "analysed_discord", "training_discord")}
        analysed_wrong = Cause(kind="test_labels", label=label, prediction=prediction, evidence=evidence)
        is_conflict = near.label_coverage <= CONFLICT and near.coverage > CONFLICT and near.like_prediction >= 0.3
        if is_conflict and near.analysed_discord >= near.training_discord + DISCORD:
            return analysed_wrong
        if not relabelling or near.training_discord > DISCORD or near.label_coverage > DISCORD:
            return relabelling
        # Each file agrees with itself, so only the other rows, or a class that one file lacks, can decide.
        for_label, for_prediction = self._files.outside_opinion(errors, near)
        if label is not None and label not in self.training.whole.labels:
            return relabelling
        if prediction is not None and prediction not in self.analysed.labels:
            return analysed_wrong
        if abs(for_label - for_prediction) < DISCORD:
            return Cause(
                kind="unknown", label=label, prediction=prediction, evidence={"conflict": near.like_prediction}
            )
        return relabelling if for_label > for_prediction else analysed_wrong


def _usual(classes: np.ndarray, share: float) -> int | None:
    """The class of at least that share of them, if there is one."""
    counts = np.bincount(classes, minlength=1)
    return int(counts.argmax()) if counts.max() >= max(share * len(classes), 1) else None


def _nearest_ids(points: np.ndarray, among: Corpus, each: int) -> list[int]:
    """So many rows for each point, and none twice."""
    found: list[int] = []
    for cosines in points @ among.points.T:
        nearest = pd.Series(cosines, among.rows.index).drop(found).nlargest(each)
        found += nearest.index.tolist()
    return found
