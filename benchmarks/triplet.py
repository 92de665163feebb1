"""The trust triplet at T = 50, against our own tuned pass. Both sides tokenise."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import secondguess
from benchmarks.results import Result, timed
from secondguess.data.demo_data import DEMO_BASE, DEMO_MODEL, demo_data
from secondguess.models.huggingface.classifier import Classifier
from secondguess.models.huggingface.loading import load_model
from secondguess.models.huggingface.resolve import find_model

TARGET = 1.2
ROUNDS = 5


def measure(rows: int | None, device: str) -> Iterator[Result]:
    data = demo_data().sample(frac=1, random_state=0)
    texts = data["text"].tolist()[: rows or 2000]
    yield compare("DistilBERT", DEMO_MODEL, texts, device)
    with tempfile.TemporaryDirectory() as folder:
        # Trained for real: an undecided model would spend most of either side on rechecks in fp32.
        secondguess.train(DEMO_BASE, data[-1500:], out=folder, epochs=2, device=device, progress=False)
        yield compare("MiniLM as TATU", folder, texts, device)


def compare(name: str, model: str | Path, texts: list[str], device: str) -> Result:
    tuned, trusted = Classifier(*load_model(find_model(model)), device=device), secondguess.load(model, device=device)
    sides = (lambda: tuned.predict(tuned.tokenize(texts)), lambda: trusted.predict(texts))
    # The sides take turns, so that a change in the machine's load falls on both.
    plain, triplet = np.median([[timed(side)[0] for side in sides] for _ in range(ROUNDS)], axis=0)
    measured = f"{triplet / plain:.2f}x ({triplet:.3g} s against {plain:.3g} s)"

    title = f"The triplet of {len(texts):,} rows, {name} on {tuned.device}"
    return Result(title, measured, f"at most {TARGET}x", triplet / plain <= TARGET)
