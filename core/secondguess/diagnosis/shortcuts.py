"""Whether a problem's errors come from a phrase that sways the model, and says nothing about the label."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from secondguess.diagnosis.corpus import Corpus
from secondguess.diagnosis.phrases import matches, pattern_of, whole_phrase, without_phrase
from secondguess.diagnosis.records import Cause

Predict = Callable[[list[str], list[str] | None], np.ndarray | None]
"""The class of each text and pair, or None if the model cannot be found."""

MIN_ROWS = 5
TRIED_ROWS = 100
DRIVES = 0.5
ONE_PREDICTION, IN_ERRORS = 0.4, 0.6
"""The least share of the errors that have one prediction, and of those that have the phrase."""
UNTELLING, SWAY, TAUGHT = 0.2, 0.2, 0.4
"""Against the class's share of the analysed rows with the phrase: the most that this may exceed its share of all rows,
and the least that the predictions and the training labels must exceed it by."""
LEAST_EFFECT = {True: (0.3, 0.1), False: (0.5, 0.25)}
"""The shares of rows that removing and adding the phrase must change, with a training file to agree and without."""


def find_shortcut(
    analysed: Corpus, errors: np.ndarray, training: Corpus | None, is_doubted: np.ndarray, predict: Predict | None
) -> Cause | None:
    """It takes the training file or the model, and both must agree where there are both."""
    predictions = analysed.rows["prediction"].to_numpy()
    target = int(np.bincount(predictions[errors]).argmax())
    swayed = errors[predictions[errors] == target]
    if len(swayed) < max(ONE_PREDICTION * len(errors), MIN_ROWS):
        return None
    if (term := _likeliest_term(analysed, swayed, target, training, is_doubted)) is None:
        return None
    phrase = whole_phrase(term, analysed.texts)
    has_it = matches(pattern_of(phrase), analysed.texts)
    evidence = {"rows": has_it.sum(), "of_class": (analysed.labels[has_it] == target).sum()}
    evidence |= _driven(analysed, swayed[has_it[swayed]], phrase)
    effect = predict and _effect(analysed, has_it, phrase, target, predict)
    if effect:
        fixes, flips = LEAST_EFFECT[training is not None]
        if effect["fixed"] < fixes * effect["removed_from"] or effect["flipped"] < flips * effect["added_to"]:
            return None
    elif training is None:
        return None
    return Cause(kind="shortcut", prediction=target, phrase=phrase, evidence=evidence | (effect or {}))


def _likeliest_term(
    analysed: Corpus, swayed: np.ndarray, target: int, training: Corpus | None, is_doubted: np.ndarray
) -> str | None:
    terms = np.flatnonzero(analysed.presence[swayed].sum(axis=0) >= IN_ERRORS * len(swayed))

    def share(corpus: Corpus, flags: np.ndarray) -> np.ndarray:
        present = corpus.presence[:, terms]
        return flags.astype(float) @ present / present.sum(axis=0).clip(1)

    labelled = share(analysed, analysed.labels == target)
    sway = share(analysed, analysed.rows["prediction"].to_numpy() == target) - labelled
    fits = (labelled <= (analysed.labels == target).mean() + UNTELLING) & (sway >= SWAY)
    if training is not None:
        taught = share(training, is_target := training.labels == target)
        fits &= (taught - labelled >= TAUGHT) & (training.presence[:, terms].sum(axis=0) >= MIN_ROWS)
        # A word of rows that have the wrong label goes with that label too.
        fits &= share(training, is_target & is_doubted) < 0.3 * taught
    return analysed.space.vocabulary.terms[terms[np.argmax(sway * fits)]] if fits.any() else None


def _effect(analysed: Corpus, has_it: np.ndarray, phrase: str, target: int, predict: Predict) -> dict[str, int] | None:
    """How many errors go when the phrase is removed, and how many right answers turn to its class when it is added."""
    rows, pattern = analysed.rows, pattern_of(phrase)
    errors = rows[has_it & rows["wrong"] & (rows["prediction"] == target)].head(TRIED_ROWS)
    others = rows[~has_it & ~rows["wrong"] & (rows["label"] != target)].sample(frac=1, random_state=0).head(TRIED_ROWS)
    if errors.empty or others.empty:
        return None
    columns = ["text", "text_pair"]
    part = max(columns, key=lambda name: matches(pattern, errors[name]).sum())
    is_first = np.mean([pattern.match(text) is not None for text in errors[part]]) > 0.5
    added = others.assign(**{part: f"{phrase} " + others[part] if is_first else others[part] + f" {phrase}"})
    changed = pd.concat([errors[columns].map(lambda text: without_phrase(phrase, text) or text), added[columns]])
    found = predict(changed["text"].tolist(), changed["text_pair"].tolist() if rows["text_pair"].any() else None)
    if found is None:
        return None
    fixed, flipped = found[: len(errors)] == errors["label"], found[len(errors) :] == target
    return {"removed_from": len(errors), "fixed": fixed.sum(), "added_to": len(others), "flipped": flipped.sum()}


def suspect_terms(analysed: Corpus, training: Corpus) -> np.ndarray:
    """Which terms go with one class in the training rows, and far less so in the analysed rows."""
    if not analysed.presence.shape[1]:
        return np.zeros(0, dtype=bool)
    classes = max(analysed.labels.max(initial=0), training.labels.max()) + 1
    taught, seen = (
        file.presence.T
        @ sparse.csr_array((np.ones(len(file)), (np.arange(len(file)), file.labels)), (len(file), classes))
        for file in (training, analysed)
    )
    rows, terms, usual = (taught.sum(axis=1), seen.sum(axis=1)), np.arange(taught.shape[0]), taught.argmax(axis=1)
    gaps = taught[terms, usual] / rows[0].clip(1) - seen[terms, usual] / rows[1].clip(1)
    return (gaps >= TAUGHT) & (np.minimum(*rows) >= 2 * MIN_ROWS)


def driving_terms(analysed: Corpus) -> np.ndarray:
    """Which words drive the prediction in most of the rows that have them. The labels play no part."""
    if (driving := analysed.driving) is None:
        return np.zeros(analysed.presence.shape[1], dtype=bool)
    return driving.sum(axis=0) >= np.maximum(DRIVES * analysed.presence.sum(axis=0), MIN_ROWS)


def _driven(analysed: Corpus, errors: np.ndarray, phrase: str) -> dict[str, int]:
    """In how many of the errors a word of the phrase drives the prediction."""
    if (driving := analysed.take(errors).driving) is None:
        return {}
    own = analysed.space.vocabulary.presence([phrase])
    return {"mapped": len(errors), "driven": int(((driving @ own.T).toarray() > 0).sum())}


def find_missing_phrase(
    analysed: Corpus, errors: np.ndarray, label: int, training: Corpus, predict: Predict | None
) -> Cause | None:
    """The other side of a shortcut: a class was taught with a phrase that its analysed rows do not have."""
    of_class = training.labels == label
    taught, seen = training.presence[of_class].sum(axis=0), analysed.presence[analysed.labels == label].mean(axis=0)
    share = taught / max(of_class.sum(), 1)
    fits = (taught >= 2 * MIN_ROWS) & (share >= IN_ERRORS) & (seen <= share / 4)
    fits &= (taught >= 0.8 * training.presence.sum(axis=0)) & (analysed.presence[errors].mean(axis=0) <= UNTELLING)
    if not fits.any():
        return None
    phrase = whole_phrase(analysed.space.vocabulary.terms[np.argmax(share * fits)], training.texts)
    has_it = matches(pattern_of(phrase), analysed.texts)[analysed.labels == label]
    evidence = {"class_rows": len(has_it), "class_rows_with_it": has_it.sum()}
    rows = analysed.rows.iloc[errors[analysed.labels[errors] == label][:TRIED_ROWS]]
    pairs = rows["text_pair"].tolist() if rows["text_pair"].any() else None
    if predict and (found := predict((rows["text"] + f" {phrase}").tolist(), pairs)) is not None:
        if np.mean(found == label) < LEAST_EFFECT[True][0]:
            return None
        evidence |= {"added_to": len(rows), "fixed_by_adding": (found == label).sum()}
    return Cause(kind="shortcut", prediction=label, phrase=phrase, evidence=evidence)
