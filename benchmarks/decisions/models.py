"""Training each task's model, and keeping what it gives for the analysed rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import secondguess
from benchmarks.decisions.stored import SAMPLED
from benchmarks.decisions.tasks import RECIPES, draw_splits, load_task, read_file
from secondguess.estimators import ESTIMATORS, Outputs
from secondguess.inference.runner import Runner
from secondguess.models.resolve import find_predictor
from secondguess.options import Settings


def prepare(data: Path, work: Path, base: str, name: str) -> None:
    if (path := work / f"{name}.npz").exists():
        return
    training, rows = load_task(data, name)
    trained = secondguess.train(
        base, training, out=work / name, method="plain", group="group", epochs=RECIPES[name].epochs, progress=False
    ).summary()
    model = Runner(find_predictor(work / name, Settings(), None), Settings())
    labels = rows["label"].map(model.task.classes.index).to_numpy()
    groups = rows["group"].to_numpy()
    arrays = outputs_for(model, rows) | {"labels": labels, "groups": groups}
    arrays |= {"split": draw_splits(labels, groups, seed=0), "epochs": [trained["best_epoch"], trained["epochs_run"]]}
    if name == "clinc150":
        unknown = outputs_for(model, read_file(data / name, "oos"))
        arrays |= {f"unknown_{key}": array for key, array in unknown.items()}
    np.savez(path, **arrays)


def outputs_for(model: Runner, rows: pd.DataFrame) -> dict[str, Any]:
    batch = model.model.encode(rows["text"].tolist(), rows["text_pair"].tolist() if "text_pair" in rows else None)
    found = batch.predict()
    samples = model.dropout_logits(batch, lambda share: None)
    head = model.head(found.embeddings, {"head_dropout": 1.0})["head_dropout"]
    outputs = Outputs(found.logits, found.embeddings, samples, head)
    scores = {key: ESTIMATORS[key]().score(outputs) for key in SAMPLED}
    return {"logits": found.logits, "embeddings": found.embeddings, **scores}
