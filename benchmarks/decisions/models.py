"""Training each task's model, and analysing it."""

from pathlib import Path

import secondguess
from benchmarks.decisions.tasks import MAX_LENGTH, RECIPES, draw_splits, load_task
from secondguess.data.demo_data import DEMO_BASE, DEMO_MODEL, demo_data


def prepare(data: Path, work: Path, name: str, *, mc_passes: int = 0) -> secondguess.Run:
    """A repeat finds the model and the run's stages in `work`."""
    if name == "demo":
        model, rows = DEMO_MODEL, demo_data()[["text", "label"]]
        rows["group"] = rows["text"].factorize()[0]
    else:
        model, (training, rows, _) = str(work / name), load_task(data, name)
        if not (work / name / "model.safetensors").exists():
            options = {"epochs": RECIPES[name].epochs, "learning_rate": RECIPES[name].learning_rate}
            secondguess.train(
                DEMO_BASE,
                training,
                out=model,
                method="plain",
                group="group",
                max_length=MAX_LENGTH,
                progress=False,
                **options,
            )
    splits = draw_splits(rows["label"].factorize(sort=True)[0], rows["group"].to_numpy(), seed=0)
    options = {"name": name, "group": "group", "mc_passes": mc_passes, "workspace": work, "progress": False}
    return secondguess.analyze(model, rows.assign(split=splits), **options)
