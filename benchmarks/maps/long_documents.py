"""The ECHR cases, read from their start and in windows, against the majority class and TF-IDF."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline

import secondguess
from benchmarks.maps.tasks import BASE
from benchmarks.results import Result
from benchmarks.trust.tasks import load_task

TRAINING = {"method": "plain", "balance": True, "epochs": 6, "batch_size": 8, "max_length": 128}
READINGS = {"64 windows": {}, "16 windows": {"max_windows": 16}, "the start alone": {"max_windows": 1}}


def measure(data: Path, work: Path) -> Iterator[Result]:
    train, dev, test = load_task(data, "echr_article10")
    if not (folder := work / "echr").joinpath("model.safetensors").exists():
        secondguess.train(BASE, train, dev=dev, out=folder, long="windows", max_windows=64, **TRAINING)
    labels, draws = test["label"].to_numpy(), np.random.default_rng(0).integers(len(test), size=(1000, len(test)))

    def scores(predictions: np.ndarray) -> np.ndarray:
        """On the test rows, and then on each resample."""
        return np.array([f1_score(labels[rows], predictions[rows], average="macro") for rows in (slice(None), *draws)])

    def told(found: np.ndarray) -> str:
        return "{:.3f} ({:.3f} to {:.3f})".format(found[0], *np.percentile(found[1:], [2.5, 97.5]))

    both = pd.concat([train, dev])
    words = make_pipeline(TfidfVectorizer(sublinear_tf=True, min_df=2), LogisticRegression(class_weight="balanced"))
    majority = scores(np.full(len(test), train["label"].mode()[0], dtype=object))
    tfidf = scores(words.fit(both["text"], both["label"]).predict(test["text"]))
    yield Result("ECHR, macro F1 of the majority class", told(majority))
    yield Result("ECHR, macro F1 of TF-IDF", told(tfidf))
    for name, reading in READINGS.items():
        answers = secondguess.load(folder, **reading).predict(test["text"])
        ours = scores(np.array([answer.prediction for answer in answers], dtype=object))
        is_met = np.percentile((ours - majority)[1:], 2.5) > 0 and ours[0] >= tfidf[0] - 0.02
        target = () if reading else ("clearly above the majority class, and level with TF-IDF", bool(is_met))
        yield Result(f"ECHR, macro F1 from {name}", told(ours), *target)
