"""Training each task's model, and keeping what it gives for the analysed rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import secondguess
from benchmarks.decisions.stored import SAMPLED
from benchmarks.decisions.tasks import RECIPES, draw_splits, load_task, read_file
from secondguess.estimators import ESTIMATORS, Outputs
from secondguess.model.classifier import Classifier
from secondguess.model.source import find_model
from secondguess.pipeline.model_work import ModelWork
from secondguess.pipeline.settings import Settings
from secondguess.progress import Progress


def prepare(data: Path, work: Path, base: str, name: str) -> None:
    if (path := work / f"{name}.npz").exists():
        return
    training, rows = load_task(data, name)
    trained = secondguess.train(
        base, training, out=work / name, method="plain", group="group", epochs=RECIPES[name].epochs, progress=False
    ).summary()
    model = ModelWork(find_model(work / name), Settings(), Progress(show=False))
    labels = rows["label"].map(model.classifier.classes.index).to_numpy()
    groups = rows["group"].to_numpy()
    arrays = outputs_for(model, rows) | {"labels": labels, "groups": groups}
    arrays |= {"split": draw_splits(labels, groups, seed=0), "epochs": [trained["best_epoch"], trained["epochs_run"]]}
    if name == "clinc150":
        unknown = outputs_for(model, read_file(data / name, "oos"))
        arrays |= {f"unknown_{key}": array for key, array in unknown.items()}
    np.savez(path, **arrays)


def outputs_for(model: ModelWork, rows: pd.DataFrame) -> dict[str, Any]:
    classifier: Classifier = model.classifier
    tokens = classifier.tokenize(rows["text"].tolist(), rows["text_pair"].tolist() if "text_pair" in rows else None)
    found = classifier.predict(tokens)
    samples = model.dropout_logits(tokens, lambda share: None)
    (head,) = classifier.head_probabilities(found.embeddings, [1.0], passes=50, seed=0, rate=None)
    outputs = Outputs(found.logits, found.embeddings, samples, head)
    scores = {key: ESTIMATORS[key]().score(outputs) for key in SAMPLED}
    return {"logits": found.logits, "embeddings": found.embeddings, **scores}
